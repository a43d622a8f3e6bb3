"""The gate as a prolog runs it, on simulated GPUs and without Slurm."""

import json
import subprocess
import time
from uuid import uuid4

import pytest

from test.support import HANG_LIMIT_S
from tools.files import write
from tools.simulated_node import SimulatedNode

# These checks read this machine's kernel log and network cards, unless a test replaces them.
OF_THE_REAL_MACHINE = {"xid", "sxid", "port-state", "port-errors"}


class Verdict:
    def __init__(self, process):
        assert process.stdout, process.stderr
        self.status = process.returncode
        self.stderr = process.stderr
        self.report = json.loads(process.stdout)

    def item(self, name, gpu=None, **subject):
        wanted = ({"id": name, "gpu": gpu} | subject).items()
        (found,) = (item for item in self.report["checks"] if item.items() >= wanted)
        return found

    def check(self, name, gpu=None, **subject):
        """The status and message of one check."""
        return "{status}: {message}".format(**self.item(name, gpu, **subject))

    @property
    def outcome(self):
        return self.status, self.report["verdict"]

    def having(self, status):
        return {(item["id"], item["gpu"]) for item in self.report["checks"] if item["status"] == status}


class LoneNode(SimulatedNode):
    def __init__(self, installation, directory):
        super().__init__(directory)
        self.installation = installation
        self.slurm_conf = write(directory / "slurm.conf", "GresTypes=gpu\n")
        self.wrapper = []

    def enter_namespace(self, *options):
        """From now on, runs the gate through `unshare` with these options. Skips the test where that is refused."""
        self.wrapper = ["/usr/bin/unshare", "--map-root-user", *options]
        if subprocess.run([*self.wrapper, "true"], capture_output=True).returncode != 0:
            pytest.skip(f"this machine does not allow {' '.join(self.wrapper)}")

    def replace_directory(self, path):
        """Returns a directory that the gate sees at `path` from now on."""
        own = self.directory / path.strip("/").replace("/", "-")
        own.mkdir()
        if not self.wrapper:
            self.enter_namespace("--mount")
        self.wrapper += ["/bin/sh", "-c", f'mount --bind {own} {path} && exec "$@"', "sh"]
        return own

    def set_uptime(self, seconds):
        offset = seconds - int(time.clock_gettime(time.CLOCK_BOOTTIME))
        self.enter_namespace("--mount", "--time", f"--boottime={offset}", "--fork")

    def leave_the_boot_behind(self):
        """On a machine that has just booted, a prolog would wait for a fabric that is not ready."""
        if time.clock_gettime(time.CLOCK_BOOTTIME) < 600:
            self.set_uptime(3600)

    def reboot(self):
        """From now on, the gate sees another boot id."""
        if not hasattr(self, "boot_id"):
            self.boot_id = self.replace_directory("/proc/sys/kernel/random") / "boot_id"
        write(self.boot_id, f"{uuid4()}\n")

    def hide_function(self, library, name):
        """As in an older driver."""
        file = self.directory / library
        content = file.read_bytes()
        assert f"{name}\0".encode() in content
        file.write_bytes(content.replace(f"{name}\0".encode(), f"{name[:-1]}_\0".encode()))

    def run(self, *arguments, env):
        command = [*self.wrapper, self.installation.gpuenv, "--config", self.config, *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    def gate(self, *options, gpus="0,1", **variables):
        prolog = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": gpus, "CUDA_VISIBLE_DEVICES": gpus} | variables
        return Verdict(self.run("gate", "--json", *options, env=prolog | {"SLURM_CONF": str(self.slurm_conf)}))

    def gate_with_a_hang(self, *options, **variables):
        return self.gate("--timeout", str(HANG_LIMIT_S), *options, **variables)

    def check(self, *options, **variables):
        return Verdict(self.run("check", "--json", *options, env=variables))

    def build_history(self, gpus="0,1"):
        for _ in range(3):
            assert self.gate(gpus=gpus).having("failed") == set()
