"""Runs a stage's commands within its time, and keeps all that they print."""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from .findings import Failure
from .processes import die_with_parent, end_descendants

KIT = Path(__file__).resolve().parent.parent
GPUENV = KIT / "gpuenv/bin/gpuenv"
GPU_TEST = KIT / "gpuenv/libexec/gpuenv/gpuenv-gpu-test"
PROLOG = KIT / "gpuenv/libexec/gpuenv/prolog"


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Result:
    name: str
    status: int
    seconds: float
    output: str
    errors: str

    def describe_end(self) -> str:
        end = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
        last_lines = (self.errors.strip() or self.output.strip()).splitlines()[-1:]
        return ": ".join([f"{self.name} ended with {end}", *last_lines])

    def report(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.output))
        except ValueError:
            raise Failure(self.describe_end()) from None


def helper(name: str, *arguments: str) -> list[str]:
    """The command for one of kit/helpers. A driver can hang or crash whatever calls it, so this process never does."""
    return [sys.executable, "-BES", "-m", f"kit.helpers.{name}", *arguments]


class Commands:
    """A command's output goes to NAME.out and NAME.err. A pipe would be held open by a process that is stuck."""

    def __init__(self, directory: Path, environment: Mapping[str, str], seconds: float) -> None:
        directory.mkdir(parents=True)
        self.directory = directory
        self.environment = environment
        self.deadline = time.monotonic() + seconds

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def start(
        self, name: str, command: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        with (self.directory / f"{name}.out").open("wb") as out, (self.directory / f"{name}.err").open("wb") as err:
            return subprocess.Popen(
                [str(word) for word in command],
                env=self.environment if environment is None else environment,
                cwd=KIT,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def run(
        self, name: str, command: Sequence[object], environment: Mapping[str, str] | None = None, share: float = 1
    ) -> Result:
        """The command may take this `share` of the time that is left."""
        limit = self.time_left() * share
        if limit < 0.01:
            raise OutOfTime(f"no time was left for {name}")

        def give_up(*_: object) -> None:
            raise OutOfTime(f"{name} was stopped after {limit:.0f} s")

        # Popen's own timeout polls, which would add up to 50 ms to each time that is measured.
        signal.signal(signal.SIGALRM, give_up)
        start = time.monotonic()
        try:
            signal.setitimer(signal.ITIMER_REAL, limit)
            status = self.start(name, command, environment).wait()
        except OutOfTime:
            end_descendants()
            raise
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        seconds = time.monotonic() - start
        return Result(name, status, seconds, self.read(f"{name}.out"), self.read(f"{name}.err"))

    def read(self, file: str) -> str:
        return (self.directory / file).read_text(encoding="utf-8", errors="replace")

    def write(self, file: str, text: str) -> None:
        (self.directory / file).write_text(text, encoding="utf-8")
