"""The .debs for aarch64 under qemu. What needs neither libelf nor Slurm runs on glibc 2.28, the rest on Debian's."""

import json
import os
import shlex
import subprocess

import pytest

from test.package.roots import glibc_2_28
from test.package.rpms import PACKAGES
from test.support import marked, output_of
from tools import deps
from tools.files import write
from tools.simulated_node import SimulatedNode

pytestmark = pytest.mark.aarch64


def emulator(root):
    return ["/usr/bin/qemu-aarch64", "-L", str(root)]


@pytest.fixture
def usr(tmp_path):
    for package in (PACKAGES / "aarch64").glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, tmp_path)
    # This machine's kernel cannot start the probe itself.
    probe = tmp_path / "usr/libexec/gpuenv/gpuenv-probe"
    command = shlex.join([*emulator(glibc_2_28("aarch64")), str(probe.rename(probe.with_name("real-probe")))])
    write(probe, f"#!/bin/sh\nexec {command}\n", executable=True)
    return tmp_path / "usr"


@pytest.fixture
def gpus(tmp_path):
    node = SimulatedNode(tmp_path / "node")
    node.describe({"gpus": 1, "sms": 2})
    return node


def test_the_command_and_the_probe_tell_a_sound_gpu_from_a_bad_one(usr, gpus):
    check = [*emulator(deps.dependency("libelf-aarch64")), usr / "bin/gpuenv", "--config", gpus.config, "check"]
    assert json.loads(output_of(*check, "--json", env={}))["verdict"] == "passed"
    gpus.describe({"gpus": 1, "sms": 2, "stuck_one_at": 0.5})
    result = subprocess.run(check, env={}, capture_output=True, text=True)
    assert (result.returncode, "1 word read back wrong" in result.stdout) == (1, True)


def test_the_gpu_test_program_passes(usr, gpus):
    program = [*emulator(glibc_2_28("aarch64")), usr / "libexec/gpuenv/gpuenv-gpu-test"]
    assert "passed  a bit flipped" in output_of(*program, env={"LD_LIBRARY_PATH": gpus.directory})


@pytest.mark.parametrize("built_by", ["the package", "the site"])
def test_srun_loads_the_plugin(usr, tmp_path, built_by):
    slurm, plugin = deps.dependency("slurm-aarch64"), usr / "lib/gpuenv/spank_gpuenv.so"
    if built_by == "the site":
        plugin.unlink()
        (tmp_path / "slurm/include").mkdir(parents=True)
        (tmp_path / "slurm/include/slurm").symlink_to(slurm / "usr/include/slurm")
        compiler = deps.dependency("compiler-aarch64") / "bin/aarch64-conda-linux-gnu-gcc"
        output_of(usr / "libexec/gpuenv/build-plugin", tmp_path / "slurm", env=os.environ | {"CC": compiler})
    config = write(tmp_path / "gpuenv.json", json.dumps({"profiles": marked("alpha")}))
    write(tmp_path / "plugstack.conf", f"required {plugin} config={config}\n")
    conf = write(tmp_path / "slurm.conf", "ClusterName=arm\nSlurmctldHost=localhost\n")
    assert output_of(*emulator(slurm), slurm / "usr/bin/srun", "--gpuenv=list", env={"SLURM_CONF": conf}) == "alpha"
