"""The options, the order of the stages, and their time limits."""

from __future__ import annotations

import argparse
import contextlib
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

from .archive import pack, without_identities
from .commands import Commands
from .findings import Finding, Status, verdict_of
from .machine import NCCL, Machine, find_machine, own_environment
from .processes import adopt_orphans, end_descendants
from .stage import Context, Outcome, Stage, as_finding, run_stage
from .stages import driver_answers, gate, kernels, main_job, sanitizer, speed
from .summary import heading, summary

SURVEY_S = 25
STAGES = (
    Stage(1, "kernels", "Each kernel against its reference", 60, kernels.run),
    Stage(2, "sanitizer", "compute-sanitizer", 100, sanitizer.run),
    Stage(3, "gate", "The gate", 120, gate.run, uses_syslog=True),
    Stage(4, "speed", "Speed and power", 100, speed.run),
    Stage(5, "answers", "The driver's answers", 30, driver_answers.run),
    Stage(6, "job", "The main job on a private Slurm", 75, main_job.run, uses_syslog=True),
)
INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Tests gpuenv on this machine's GPU, in under nine minutes.")
    add, numbers = parser.add_argument, [stage.number for stage in STAGES]
    add("stages", nargs="*", type=positive, metavar="STAGE", help="the stages to run, from 1 to 6 (all)")
    add("--output", type=Path, default=Path(), metavar="DIR", help="where to leave the archive and the summary (here)")
    add("--driver", type=Path, metavar="DIR", help="the directory of libcuda.so.1")
    add("--nccl", type=Path, metavar="DIR", help=f"the directory of {NCCL}")
    add("--python", metavar="PROGRAM", help="a Python that has torch")
    add("--gpus", type=positive, default=1, metavar="N", help="how many idle GPUs to use (1)")
    add("--runs", type=positive, default=20, metavar="N", help="how often to run the gate (20)")
    add("--load-seconds", type=positive, default=15, metavar="N", help="the length of each load in stage 4 (15)")
    add("--stage-seconds", type=positive, metavar="N", help="a time limit in place of each stage's own")
    add("--syslog", action="store_true", help="let the gate write to the system log")
    options = parser.parse_args()
    options.stages = options.stages or numbers
    if not set(options.stages) <= set(numbers):
        parser.error(f"there is no stage {max(options.stages)}")
    for option, library in (("driver", "libcuda.so.1"), ("nccl", NCCL)):
        if directory := getattr(options, option):
            if not (directory / library).is_file():
                parser.error(f"{library} is missing from {directory}")
            setattr(options, option, directory.resolve())
    if not options.output.is_dir() or not os.access(options.output, os.W_OK):
        parser.error(f"cannot write to the directory {options.output.absolute()}; choose another with --output")
    return options


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # A terminal that has gone away must not cost the results.
        print(text, file=sys.stderr, flush=True)


class Kit:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.results = work / "results"
        self.machine: Machine | None = None
        self.outcomes = [Outcome(stage) for stage in STAGES if stage.number in options.stages]

    def run(self) -> None:
        environment = own_environment([str(self.options.driver)] if self.options.driver else [])
        try:
            self.machine = find_machine(Commands(self.results / "0-machine", environment, SURVEY_S), self.options)
        except Exception as error:
            reason = f"no working driver was found (see --driver): {as_finding(error).text}"
            for outcome in self.outcomes:
                outcome.findings.append(Finding(Status.SKIPPED, reason))
            return
        for outcome in self.outcomes:
            stage = outcome.stage
            name, seconds = f"{stage.number}-{stage.name}", self.options.stage_seconds or stage.seconds
            commands = Commands(self.results / name, self.machine.environment(), seconds)
            (self.work / name).mkdir()
            run_stage(outcome, Context(self.machine, self.options, commands, self.work / name))
            say(heading(outcome))

    def note_interruption(self) -> None:
        for outcome in self.outcomes:
            if not outcome.is_finished:
                outcome.findings.append(Finding(Status.SKIPPED, "the kit was interrupted"))

    def leave_results(self) -> str:
        serials = [gpu.serial for gpu in self.machine.all_gpus] if self.machine else []
        for outcome in self.outcomes:  # Before a line is wrapped, which could cut a UUID in two.
            outcome.findings = [Finding(one.status, without_identities(one.text, serials)) for one in outcome.findings]
        page = summary(self.machine, self.outcomes)
        name = self.options.output / time.strftime("gpu-kit-%Y%m%d-%H%M%S", time.gmtime())
        self.results.mkdir(exist_ok=True)
        (self.results / "findings.txt").write_text(summary(self.machine, self.outcomes, 10**6), encoding="utf-8")
        for file in (self.results / "summary.txt", name.with_suffix(".txt")):
            file.write_text(page, encoding="utf-8")
        pack(self.results, name.with_suffix(".tar.gz"), serials)
        say(f"The results are in {name}.tar.gz, and this summary is in {name}.txt\n")
        return page

    def exit_status(self) -> int:
        verdicts = {verdict_of(outcome.findings) for outcome in self.outcomes}
        return 1 if verdicts & {"failed", "timed out"} else 0 if verdicts == {"passed"} else 3


def main() -> int:
    options = read_options()
    os.umask(0o022)  # gpuenv trusts no file that others can write.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    adopt_orphans()
    for number in INTERRUPTIONS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    # Always in /tmp, since a socket's path must be short. Other users cannot enter it, and so cannot use the Slurm.
    with tempfile.TemporaryDirectory(prefix="gpuenv-kit-", dir="/tmp") as work:
        kit = Kit(options, Path(work))
        try:
            kit.run()
        except KeyboardInterrupt:
            kit.note_interruption()
        for number in INTERRUPTIONS:
            signal.signal(number, signal.SIG_IGN)
        end_descendants()
        page = kit.leave_results()
    print(page, end="")
    return kit.exit_status()
