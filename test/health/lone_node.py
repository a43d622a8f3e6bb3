"""The gate as a prolog runs it, on simulated GPUs and without Slurm."""

import json
import subprocess

import pytest

from tools.files import write
from tools.simulated_node import SimulatedNode


class Verdict:
    def __init__(self, process):
        assert process.stdout, process.stderr
        self.status = process.returncode
        self.stderr = process.stderr
        self.report = json.loads(process.stdout)

    def check(self, name, gpu=None):
        """The status and message of one check."""
        (found,) = (item for item in self.report["checks"] if (item["id"], item["gpu"]) == (name, gpu))
        return f"{found['status']}: {found['message']}"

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

    def run(self, *arguments, env):
        command = [*self.wrapper, self.installation.gpuenv, "--config", self.config, *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    def gate(self, *options, gpus="0,1", **variables):
        prolog = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": gpus, "CUDA_VISIBLE_DEVICES": gpus} | variables
        return Verdict(self.run("gate", "--json", *options, env=prolog | {"SLURM_CONF": str(self.slurm_conf)}))

    def check(self, *options, **variables):
        return Verdict(self.run("check", "--json", *options, env=variables))

    def build_history(self, gpus="0,1"):
        for _ in range(3):
            assert self.gate(gpus=gpus).having("failed") == set()
