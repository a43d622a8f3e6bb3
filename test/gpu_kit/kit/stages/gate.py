"""Stage 3: the gate as a prolog runs it, many times, with its times and the spread of what it measures."""

from __future__ import annotations

import os
from dataclasses import dataclass
from statistics import median
from typing import Any, Iterator

from ..commands import PROLOG
from ..findings import Finding, Status, problems_in, title_of
from ..stage import Context, go_on_after

TARGET_S = {"passive": 0.3, "quick": 1.0}
# For each check of the level `quick` that has a usual speed: its measure, the limit, and what happens under it.
LIMITS = {
    "memory-bandwidth": ("gb_per_s", 0.6, "drains"),
    "host-link": ("gb_per_s", 0.6, "drains"),
    "peer": ("gb_per_s", 0.6, "drains"),
    "sm-speed": ("gflops", 0.75, "warns"),
}


@dataclass(frozen=True)
class Run:
    name: str
    seconds: float  # From the start of the prolog to its exit.
    report: dict[str, Any]


def run_gate(context: Context, series: str, count: int, settings: dict[str, object], runs: list[Run]) -> None:
    """Adds to `runs`, so that a series that is cut short still counts."""
    config = context.machine.write_config(context.scratch / series, settings)
    gpus = context.machine.gpus
    # Without a node's name, the gate gives only its exit status, and asks no Slurm anything.
    job = {"SLURM_CONF": os.devnull, "SLURM_JOB_GPUS": ",".join(str(gpu.index) for gpu in gpus)}
    job["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)
    for number in range(1, count + 1):
        command = [PROLOG, "--config", config, "--json"]
        result = context.commands.run(f"{series}-{number:02}", command, {**job, "SLURM_JOB_ID": str(number)})
        runs.append(Run(result.name, result.seconds, result.report()))


def timeline(run: Run) -> str:
    lines = [f"{run.name}: {run.report['verdict']}; checks {run.report['seconds']:.3f} s; prolog {run.seconds:.3f} s"]
    lines.append("    start  seconds")
    for check in sorted(run.report["checks"], key=lambda check: (check["started_s"] is None, check["started_s"])):
        when = "" if check["started_s"] is None else f"{check['started_s']:9.3f}{check['seconds']:9.3f}"
        lines.append(f"{when:18}  {check['status']:8} {title_of(check):28} {check['message']}")
    return "\n".join(lines) + "\n"


def measures_in(runs: list[Run]) -> dict[tuple[str, str, str], list[float]]:
    """By the check's id, its title and the measure's name."""
    values: dict[tuple[str, str, str], list[float]] = {}
    for check in (check for run in runs for check in run.report["checks"] if check["started_s"] is not None):
        for name, value in {**check["measures"], "seconds": check["seconds"]}.items():
            values.setdefault((check["id"], title_of(check), name), []).append(value)
    return values


def spread_table(runs: list[Run]) -> str:
    lines = [f"{'check':30}{'measure':24}{'runs':>5}{'lowest':>14}{'median':>14}{'highest':>14}"]
    for (_, title, name), values in measures_in(runs).items():
        lines.append(f"{title:30}{name:24}{len(values):5}{min(values):14.6g}{median(values):14.6g}{max(values):14.6g}")
    return "\n".join(lines) + "\n"


def spread_beside_limits(runs: list[Run], remark: str = "") -> Iterator[Finding]:
    for (check, title, name), values in measures_in(runs).items():
        measure, limit, effect = LIMITS.get(check, ("", 0, ""))
        if name == measure and median(values) > 0:
            spread = f"{min(values) / median(values):.0%} to {max(values) / median(values):.0%}"
            text = f"{title}{remark}: median {median(values):.1f} {name}, spread {spread}; {effect} under {limit:.0%}"
            yield Finding(Status.FIGURE, text)


def verdict_of_run(run: Run) -> str:
    """The gate turns a check off after a crash, and then passes. Such a crash is what the kit looks for."""
    has_lost_a_check = any("off until the next boot" in check["message"] for check in run.report["checks"])
    return "failed" if has_lost_a_check else str(run.report["verdict"])


def times(level: str, runs: list[Run]) -> Finding:
    verdicts = [verdict_of_run(run) for run in runs]
    status = Status.FAILED if "failed" in verdicts else Status.SKIPPED if "unchecked" in verdicts else Status.PASSED
    # The first run starts the history, and with one GPU only it tries NCCL.
    later = [run.seconds for run in runs[1:] or runs]
    return Finding(
        status,
        f"{level}: {verdicts.count('passed')} of {len(runs)} runs passed; prolog {median(later):.2f} s "
        f"({min(later):.2f} to {max(later):.2f}, first {runs[0].seconds:.2f}); target {TARGET_S[level]:g} s",
    )


def slowest_checks(runs: list[Run]) -> Finding:
    seconds = {title: median(values) for (_, title, name), values in measures_in(runs).items() if name == "seconds"}
    slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:3]
    return Finding(
        Status.FIGURE, "slowest: " + ", ".join(f"{title} {seconds[title] * 1000:.0f} ms" for title in slowest)
    )


def run(context: Context) -> Iterator[Finding]:
    passive: list[Run] = []
    quick: list[Run] = []
    unswept: list[Run] = []

    def run_all() -> Iterator[Finding]:
        few = max(context.options.runs // 4, 1)
        run_gate(context, "passive", few, {"level": "passive"}, passive)
        run_gate(context, "quick", context.options.runs, {"level": "quick"}, quick)
        # Without `memory`, the bandwidth comes from a sample, and both must fit one baseline.
        run_gate(context, "no-memory", few, {"level": "quick", "skip": ["memory", "nccl"]}, unswept)
        yield from ()

    yield from go_on_after(run_all())
    context.commands.write("timelines.txt", "\n".join(map(timeline, passive + quick + unswept)))
    context.commands.write("spread.txt", spread_table(quick))
    yield from (times(level, runs) for level, runs in (("passive", passive), ("quick", quick)) if runs)
    if quick:
        yield slowest_checks(quick)
    yield from spread_beside_limits(quick)
    yield from (line for line in spread_beside_limits(unswept, " without `memory`") if line.text.startswith("memory"))
    if not context.machine.nccl:
        yield Finding(Status.SKIPPED, "nccl: no libnccl.so.2 was found; give its directory with --nccl")
    yield from problems_in([run.report for run in passive + quick + unswept])
