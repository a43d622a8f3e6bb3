"""Stage 5: the driver's and NVML's answers and delays, from which to correct the simulator."""

from __future__ import annotations

from typing import Iterator

from ..commands import helper
from ..findings import Failure, Finding, Status
from ..stage import Context, go_on_after


def record(context: Context, name: str, command: list[str], share: float) -> Iterator[Finding]:
    result = context.commands.run(name, command, share=share)
    if result.status != 0:
        raise Failure(result.describe_end())
    rows = [line.split("\t") for line in result.output.splitlines()]
    statuses = [row[2] for row in rows]
    refused = len(rows) - statuses.count("0") - statuses.count("missing")
    yield Finding(Status.PASSED, f"{name}: {len(rows)} calls, {refused} refused, {statuses.count('missing')} missing")
    slowest = sorted(rows, key=lambda row: float(row[3]), reverse=True)[:3]
    yield Finding(Status.FIGURE, "slowest: " + ", ".join(f"{row[0]} {float(row[3]):.0f} ms" for row in slowest))


def run(context: Context) -> Iterator[Finding]:
    yield from go_on_after(record(context, "nvml", helper("ask_nvml", str(context.machine.gpus[0].index)), share=0.5))
    yield from go_on_after(record(context, "cuda", helper("ask_cuda"), share=1))
