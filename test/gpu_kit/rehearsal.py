"""The kit, run as its owner would run it, on the simulated driver."""

import re
import subprocess
import tarfile
from pathlib import Path

from tools.files import write
from tools.simulated_node import SimulatedNode
from tools.tiny_libraries import library

BRIEFLY = ["--runs", "3", "--load-seconds", "1"]
# The real one cannot start a program on the simulator.
SANITIZER = """#!/bin/sh
echo "$*"
while [ "${1#--}" != "$1" ]; do shift 2; done
"$@" || exit
echo "========= ERROR SUMMARY: 0 errors"
"""
POWER_METER = "int nvmlDeviceGetPowerUsage(void* gpu, unsigned* milliwatts) { *milliwatts = 432000; return 0; }\n"


class Results:
    def __init__(self, status, page, directory):
        self.status = status
        self.page = page
        self.left = sorted(directory.iterdir())
        (archive,) = directory.glob("*.tar.gz")
        with tarfile.open(archive) as tar:
            self.files = {entry.name.partition("/")[2]: tar.extractfile(entry).read().decode() for entry in tar}
        self.verdicts = {int(n): word for n, word in re.findall(r"(?m)^(\d)\. .*: ([A-Z ]+) \(\d+ s\)$", page)}

    def stage(self, number):
        """Its findings, on one line."""
        (section,) = (part for part in self.files["findings.txt"].split("\n\n") if part.startswith(f"{number}. "))
        return " ".join(section.split())


class Rehearsal:
    def __init__(self, kit, directory):
        self.kit = kit
        self.directory = directory
        self.gpus = SimulatedNode(directory / "driver")
        self.output = directory / "output"
        self.output.mkdir()
        # So that neither a toolkit nor a torch of this machine's takes part.
        self.environment = {"PATH": f"{directory}/bin:/usr/bin:/bin", "CUDA_HOME": str(directory / "no-toolkit")}
        self.home = directory / "home"
        self.home.mkdir()
        self.environment["HOME"] = str(self.home)
        self.wrapper = []

    def add_sanitizer(self, script=SANITIZER):
        write(self.directory / "bin/compute-sanitizer", script, executable=True)

    def add_power_meter(self):
        """The simulator draws no power, so this goes in front of its NVML."""
        nvml = self.gpus.directory / "libnvidia-ml.so.1"
        simulated = nvml.rename(nvml.with_name("libsimulated-nvml.so"))
        library(nvml, needs=[simulated.name], runpath="$ORIGIN", source=POWER_METER)

    def start(self, *arguments, python="/bin/false", **options):
        command = [self.kit / "run", "--driver", self.gpus.directory, "--python", python, *BRIEFLY, *arguments]
        return subprocess.Popen(
            [*self.wrapper, *map(str, command)],
            cwd=self.output,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )

    def finish(self, process):
        page, _ = process.communicate(timeout=540)
        return Results(process.returncode, page, self.output)

    def run(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))


def add_computing_torch(env):
    """The tiny torch loads its libraries as the real one does. This gives it the calls that the kit makes."""
    package = env.add_torch().site / "torch/__init__.py"
    write(package, package.read_text() + Path(__file__).with_name("torch_calls.py").read_text())
    return env.python
