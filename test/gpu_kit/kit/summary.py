"""The one-page summary."""

from __future__ import annotations

import platform
import textwrap
import time

from .commands import KIT
from .findings import Finding, Status, verdict_of
from .machine import Machine
from .stage import Outcome

PAGE_LINES, PAGE_WIDTH = 66, 120
NOT_REAL = "NOT A REAL GPU: this libcuda opened no device of NVIDIA's, so no figure below is a GPU's."


def describe_machine(machine: Machine | None) -> list[str]:
    rows = {
        "Kit": (KIT / "version").read_text().strip(),
        "Machine": f"Linux {platform.release()}, {' '.join(platform.libc_ver())}, Python {platform.python_version()}",
        "Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
    }
    if machine:
        rows["libcuda"] = f"{machine.cuda}, driver {machine.driver}"
        rows["NCCL"] = str(machine.nccl or "none")
        rows["torch"] = str(machine.torch.python if machine.torch else "none")
        rows["GPUs"] = f"{len(machine.gpus)} of {len(machine.all_gpus)}"
        if machine.gpus:
            numbers = ",".join(str(gpu.index) for gpu in machine.gpus)
            models = ", ".join(sorted({gpu.name for gpu in machine.gpus}))
            persistence = "on" if all(gpu.is_persistent for gpu in machine.gpus) else "off"
            rows["GPUs"] += f" (number {numbers}): {models}, persistence mode {persistence}"
    warning = [NOT_REAL] if machine and not machine.is_real else []
    return [*warning, *(f"{name:9}{value}" for name, value in rows.items()), "The targets are for one H100."]


def heading(outcome: Outcome) -> str:
    verdict = verdict_of(outcome.findings).upper()
    return f"{outcome.stage.number}. {outcome.stage.title}: {verdict} ({outcome.seconds:.0f} s)"


def lines_of(finding: Finding) -> list[str]:
    first = f"   {finding.status.value:10}"
    return textwrap.wrap(
        finding.text, PAGE_WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )


def section(outcome: Outcome, room: int) -> list[str]:
    """Where there are too many findings, the figures and the gravest stay."""

    def rank(finding: Finding) -> int:
        return -1 if finding.status in (Status.PASSED, Status.FIGURE) else list(Status).index(finding.status)

    lines = [line for finding in sorted(outcome.findings, key=rank) for line in lines_of(finding)]
    if len(lines) > room:
        lines[room - 1 :] = [f"{'':13}... and {len(lines) - room + 1} more lines, in the archive's findings.txt"]
    return ["", heading(outcome), *lines]


def summary(machine: Machine | None, outcomes: list[Outcome], page_lines: int = PAGE_LINES) -> str:
    top = ["gpuenv's GPU kit", *describe_machine(machine)]
    for room in range(page_lines, 1, -1):
        lines = top + [line for outcome in outcomes for line in section(outcome, room)]
        if len(lines) <= page_lines:
            break
    return "\n".join(lines) + "\n"
