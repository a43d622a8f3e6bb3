"""A stage, and running one so that nothing in it can stop the kit."""

from __future__ import annotations

import argparse
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterator

from .commands import Commands, OutOfTime
from .findings import Failure, Finding, Skip, Status
from .machine import Machine, require_idle_gpus
from .processes import end_descendants
from .syslog import hide_syslog


@dataclass(frozen=True)
class Context:
    machine: Machine
    options: argparse.Namespace
    commands: Commands
    scratch: Path  # For files that stay out of the archive.


@dataclass(frozen=True)
class Stage:
    number: int
    name: str
    title: str
    seconds: float
    run: Callable[[Context], Iterator[Finding]]
    uses_syslog: bool = False


@dataclass
class Outcome:
    stage: Stage
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0
    is_finished: bool = False


def as_finding(error: Exception) -> Finding:
    kinds = {Skip: Status.SKIPPED, OutOfTime: Status.TIMED_OUT, Failure: Status.FAILED}
    if type(error) in kinds:
        return Finding(kinds[type(error)], str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Finding(Status.FAILED, f"the kit itself failed at {Path(place.filename).name}:{place.lineno}: {error!r}")


def go_on_after(part: Iterator[Finding]) -> Iterator[Finding]:
    """The findings of a stage or of a part of one, and whatever has cut it short."""
    try:
        yield from part
    except Exception as error:
        yield as_finding(error)
    finally:
        end_descendants()


def run_stage(outcome: Outcome, context: Context) -> None:
    def findings() -> Iterator[Finding]:
        require_idle_gpus(context.commands, context.machine)
        if outcome.stage.uses_syslog and not context.options.syslog:
            hide_syslog()
        yield from outcome.stage.run(context)

    start = time.monotonic()
    try:
        outcome.findings.extend(go_on_after(findings()))
        outcome.is_finished = True
    finally:
        outcome.seconds = time.monotonic() - start
