"""The packages, installed and at work on other distributions' libcs."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from test import main_job
from test.package.roots import Root, gcc_8, glibc_2_28, like_rhel_8
from test.package.rpms import PACKAGES, rpm, stand_in_rpm
from test.support import output_of
from tools import deps
from tools.files import write

pytestmark = [
    pytest.mark.packages,
    pytest.mark.skipif(os.getuid() != 0, reason="a root directory needs root"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the old compiler and libraries are for x86-64"),
]
JOBS = ["python3", "-m", "test.package.old_kernel", "python3", "-m", "test.package.jobs_in_root"]


@pytest.fixture
def rhel_8(tmp_path):
    return like_rhel_8(tmp_path / "root")


def without_plugin(kind):
    return [package for package in PACKAGES.glob(kind) if "slurm" not in package.name]


def packaged_release():
    (plugin,) = PACKAGES.glob("gpuenv-slurm*.rpm")
    return re.search(r"slurm(\d+\.\d+)", plugin.name)[1]


def install_for_slurm_22_05(root):
    """The packaged plugin is for this machine's Slurm. On a machine with another, a site's own takes its place."""
    rpm(root.changes, "--upgrade", "--nodeps", *PACKAGES.glob("*.rpm"))
    if packaged_release() != "22.05":
        root.add_old_compiler()
        root.run("/usr/libexec/gpuenv/build-plugin", deps.dependency("slurm-22.05"))


@pytest.mark.parametrize("module_system", ["lmod", "environment-modules"])
def test_the_rpms_run_the_main_job_on_glibc_2_28(rhel_8, module_system):
    for name in (*main_job.DEPENDENCIES, module_system):
        deps.dependency(name)
    install_for_slurm_22_05(rhel_8)
    witness = Path(__file__).with_name("libc_witness.c")
    output_of(gcc_8("gcc"), "-shared", "-fPIC", witness, "-o", rhel_8.changes / "witness.so")
    preload = rhel_8.changes / "etc/ld.so.preload"
    write(preload, preload.read_text() + "/witness.so\n")
    log = write(rhel_8.changes / "libcs", "")
    log.chmod(0o666)

    rhel_8.run(*JOBS, "main_job", module_system)
    versions, programs = zip(*(line.split(" ", 1) for line in log.read_text().splitlines()), strict=True)
    assert set(versions) == {"2.28"}
    assert {"/usr/bin/gpuenv", "/usr/libexec/gpuenv/gpuenv-probe"} <= set(programs)
    assert {"sbatch", "srun", "slurmd", "slurmstepd", "nvcc", "python3.11"} <= {Path(name).name for name in programs}


def test_gcc_8_builds_the_plugin_for_a_slurm_in_its_own_prefix_on_glibc_2_28(rhel_8):
    rpm(rhel_8.changes, "--install", "--nodeps", *without_plugin("*.rpm"))
    rhel_8.add_old_compiler()
    assert "\nSlurm: 22.05.9\n" in rhel_8.run(*JOBS, "gated_jobs_with_own_plugin", deps.dependency("slurm-22.05"))


def test_debian_13_takes_the_debs_and_a_plugin_built_for_its_slurm(tmp_path):
    debian = Root(tmp_path, deps.dependency("debian-13"))
    debian.run("dpkg", "--install", *without_plugin("*.deb"))
    # The compiler has its own libc, so it is given Slurm's headers alone.
    slurm = debian.changes / "opt/slurm-24.11"
    (slurm / "include").mkdir(parents=True)
    (slurm / "include/slurm").symlink_to("/usr/include/slurm")
    (slurm / "bin").mkdir()
    debian.run("cp", "/usr/bin/scontrol", "/usr/bin/sinfo", "/usr/bin/squeue", "/opt/slurm-24.11/bin")
    debian.add_old_compiler()
    assert "\nSlurm: 24.11." in debian.run(*JOBS, "gated_jobs_with_own_plugin", "/opt/slurm-24.11")


@pytest.mark.parametrize(
    ("name", "version", "is_accepted"),
    [("slurm", "{}.9", True), ("slurm-ohpc", "{}.9", True), ("slurm", "20.11.9", False), ("slurm", "99.05.0", False)],
)
def test_the_rpms_need_only_glibc_2_28_an_old_libelf_a_shell_and_their_slurm(tmp_path, name, version, is_accepted):
    libraries = [*(glibc_2_28() / "lib64").glob("*-2.28.so"), deps.dependency("libelf-x86_64") / "lib/libelf-0.176.so"]
    provided = output_of("/usr/lib/rpm/elfdeps", "--provides", *libraries).split()
    system = stand_in_rpm(tmp_path, "system", "8", [*provided, "/bin/sh"])
    slurm = stand_in_rpm(tmp_path, name, version.format(packaged_release()))
    command = ["rpm", "--root", tmp_path / "root", "--install", "--test", system, slurm, *PACKAGES.glob("*.rpm")]
    result = subprocess.run(command, capture_output=True, text=True)
    unmet = [line for line in result.stderr.splitlines() if "is needed by" in line]
    assert (result.returncode == 0, ["slurm-ohpc" in line for line in unmet]) == (
        is_accepted,
        [True] * (not is_accepted),
    ), result.stderr
