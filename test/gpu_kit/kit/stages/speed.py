"""Stage 4: the memory sweep's tuning choices beside the copy, and the power of `deep` beside a matrix product."""

from __future__ import annotations

import time
from statistics import mean
from typing import Any, Iterator, Sequence

from ..commands import GPU_TEST, GPUENV, KIT, Result, helper
from ..findings import Failure, Finding, Skip, Status, problems_in, status_of
from ..processes import end_descendants
from ..stage import Context, go_on_after
from .kernels import problems_in_tests

SWEEP_TARGET = 0.95
POWER_WINDOW = 30  # Samples, so about three seconds.
NOT_A_CHOICE = ("gpu", "is_default", "gb_per_s", "copy_gb_per_s")


def share_of_copy(row: dict[str, Any]) -> float:
    return float(row["gb_per_s"] / row["copy_gb_per_s"])


def describe_choice(row: dict[str, Any]) -> str:
    choice = " ".join(f"{name}={value}".lower() for name, value in row.items() if name not in NOT_A_CHOICE)
    return f"{row['gb_per_s']:.0f} GB/s, {share_of_copy(row):.1%} of the copy's {row['copy_gb_per_s']:.0f} ({choice})"


def sweep(context: Context) -> Iterator[Finding]:
    report = context.commands.run("sweep", [GPU_TEST, "--json", "sweep"], share=0.4).report()
    rows = sorted(report["sweep"], key=share_of_copy, reverse=True)
    context.commands.write("sweep.txt", "".join(f"GPU {row['gpu']}: {describe_choice(row)}\n" for row in rows))
    yield from problems_in_tests(report)
    if not rows:
        raise Skip("the sweep measured nothing")
    # Of several GPUs, the slowest is the one to compare with the target.
    default = [row for row in rows if row["is_default"]][-1]
    yield Finding(status_of(report), f"sweep: {describe_choice(default)}; target {SWEEP_TARGET:.0%}")
    yield Finding(Status.FIGURE, f"best of {len(rows)}: {describe_choice(rows[0])}")


def highest_power(samples: str) -> str | None:
    """Over a few seconds, which leaves out the time that a program takes to start."""
    rows = [[float(cell) for cell in line.split()] for line in samples.split("\n")[1:-1]]
    if not rows:
        return None
    windows = [rows[start : start + POWER_WINDOW] for start in range(max(len(rows) - POWER_WINDOW, 0) + 1)]
    _, watts, limit, clock, heat = map(mean, zip(*max(windows, key=lambda window: sum(row[1] for row in window))))
    return f"{watts:.0f} W of {limit:.0f} W, at {clock:.0f} MHz and {heat:.0f} C"


def run_with_meter(
    context: Context, name: str, command: Sequence[object], with_nccl: bool, share: float
) -> tuple[Result, Finding]:
    commands = context.commands
    meter = commands.start(f"{name}-power", helper("power", str(context.machine.gpus[0].index)))
    while meter.poll() is None and commands.time_left() > 0 and not commands.read(f"{name}-power.out"):
        time.sleep(0.02)
    result = commands.run(name, command, context.machine.environment(with_nccl), share)
    end_descendants()
    if power := highest_power(commands.read(f"{name}-power.out")):
        return result, Finding(Status.FIGURE, f"power of {name}: {power}")
    return result, Finding(Status.SKIPPED, f"power of {name}: {commands.read(f'{name}-power.err').strip()}")


def deep(context: Context) -> Iterator[Finding]:
    config = context.machine.write_config(context.scratch, {"deep_s": context.options.load_seconds})
    command = [GPUENV, "--config", config, "check", "--level", "deep", "--nodes", "this", "--json"]
    result, power = run_with_meter(context, "deep", command, with_nccl=True, share=0.55)
    report = result.report()
    yield Finding(status_of(report), f"deep: {report['verdict']}, in {result.seconds:.0f} s")
    yield power
    yield from problems_in([report])


def matrix_product(context: Context) -> Iterator[Finding]:
    if not context.machine.torch:
        raise Skip("torch: no Python with torch was found; name one with --python")
    command = [context.machine.torch.python, KIT / "kit/with_torch/matrix_product.py", context.options.load_seconds]
    result, power = run_with_meter(context, "torch", command, with_nccl=False, share=1)
    if result.status != 0:
        raise (Skip if result.status == 3 else Failure)(result.describe_end())
    yield Finding(Status.FIGURE, f"torch: {result.output.strip()}")
    yield power


def run(context: Context) -> Iterator[Finding]:
    for part in (sweep, deep, matrix_product):
        yield from go_on_after(part(context))
