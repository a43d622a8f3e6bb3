"""Timing commands side by side, and printing the result beside its target."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tools.installation import Installation

Command = Sequence[str | Path]
Trial = Callable[[], float]


def trial(site: Installation, command: Command, env: Mapping[str, object] | None = None, status: int = 0) -> Trial:
    """A function that runs the command once, as the user, and gives its milliseconds."""

    def run() -> float:
        start = time.perf_counter()
        result = subprocess.run(command, capture_output=True, check=False, **site.as_user(env))
        elapsed = time.perf_counter() - start
        if result.returncode != status:
            raise RuntimeError(f"{command} gave {result.returncode}: {result.stderr[-1000:]!r}")
        return elapsed * 1000

    return run


def in_turns(runs: int, *trials: Trial) -> list[list[float]]:
    """The trials take turns, in alternating order and after a round to warm up, so that drift hits them alike."""
    times: list[list[float]] = [[] for _ in trials]
    for turn in range(runs + 1):
        for index in sorted(range(len(trials)), reverse=turn % 2 == 1):
            times[index].append(trials[index]())
    return [own[1:] for own in times]


def medians(runs: int, *trials: Trial) -> list[float]:
    return [statistics.median(own) for own in in_turns(runs, *trials)]


def paired_ratio(ours: Sequence[float], peer: Sequence[float]) -> tuple[float, float, float]:
    """The median ratio of neighbouring runs, and its 95% interval. A machine whose speed wanders moves it far less
    than it moves the two medians."""
    ratios = sorted(own / other for own, other in zip(ours, peer, strict=True))
    outside = int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5)
    return statistics.median(ratios), ratios[outside - 1], ratios[-outside]


def report_paired(subject: str, ours: Sequence[float], peer: Sequence[float], limit: float) -> None:
    """`limit` is the share by which ours may be slower."""
    ratio, low, high = paired_ratio(ours, peer)
    figures = f"{ratio - 1:+.1%} pair by pair (95% interval {low - 1:+.1%} to {high - 1:+.1%})"
    report(
        subject, f"{figures}, beside {statistics.median(peer):.0f} ms", f"at most {limit:.0%} more", ratio <= 1 + limit
    )


def peak_megabytes(site: Installation, command: Command, env: Mapping[str, object] | None = None) -> float:
    """The largest resident set of the command or any of its children."""
    return int(site.run("/usr/bin/time", "-f", "%M", *command, env=env).stderr.split()[-1]) / 1024


def report(subject: str, figures: str, target: str, met: bool) -> None:
    print(f"{subject}\n    {figures}\n    target: {target}: {'met' if met else 'MISSED'}", flush=True)
