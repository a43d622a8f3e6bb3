"""One node that differs from the rest: n2 has a config directory, a syslog and a /proc/driver of its own."""

import json
import os
import socket
import subprocess
from contextlib import suppress

import pytest

from test.support import SHOW, Like, marked, output
from tools.cluster import running_cluster
from tools.files import write
from tools.stand_ins import stand_in_gcc, stand_in_toolkit

OWN_DIRECTORIES = """
mkdir etc-n2 dev-n2 driver-n2 && mount --bind etc-n2 etc && mount --bind driver-n2 /proc/driver &&
mount -t tmpfs -o mode=755 dev dev-n2 &&
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/fd dev-n2 && ln -s "$PWD/syslog-n2" dev-n2/log &&
mount --bind dev-n2 /dev && exec "$@"
"""
CONFIG = {"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "default": "alpha"}]}


@pytest.fixture(scope="module")
def two_kinds():
    if os.getuid() != 0 or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("only root, where it may make a mount namespace, can give one slurmd files of its own")
    with running_cluster(
        ["gpu"], wrappers={"n2": ["unshare", "--mount", "sh", "-c", OWN_DIRECTORIES, "sh"]}
    ) as cluster:
        yield cluster


@pytest.fixture
def site(two_kinds):
    two_kinds.configure(CONFIG)
    (two_kinds.root / "etc-n2/gpuenv.json").unlink(missing_ok=True)
    yield two_kinds
    two_kinds.wait_for_idle()


def copy_to_n2(site):
    write(site.root / "etc-n2/gpuenv.json", site.config.read_text())


def test_a_node_without_the_config_does_not_run_a_job_without_its_default(site):
    result = site.run("srun", "-p", "gpu", "-N2", *SHOW)
    assert (result.returncode, result.stdout) == (1, "alpha\n")
    assert Like('gpuenv: n2: cannot apply...default profile "alpha"...') in result.stderr.splitlines()
    assert str(site.config) in result.stderr
    assert site.batch("echo started", "-p", "gpu", "-w", "n2").state == "FAILED"


def test_a_node_without_the_config_runs_a_job_that_has_no_rule_and_says_so(site):
    result = site.run("srun", "-N2", "env")
    assert "GPUENV" not in output(result)
    (line,) = result.stderr.splitlines()
    assert line.startswith("gpuenv: n2: warning: no profile is applied")


def test_a_step_takes_its_jobs_profile_to_a_node_without_the_config(site):
    assert site.batch("srun printenv MARK", "-p", "gpu", "-N2").output == "alpha\nalpha\n"


def test_a_node_with_an_old_config_says_so(site):
    copy_to_n2(site)
    site.configure(CONFIG | {"partitions": [{"match": "gpu", "default": "beta"}]})
    (line,) = site.run("srun", "-p", "gpu", "-N2", "true").stderr.splitlines()
    assert line == Like('gpuenv: n2: warning: ...default..."alpha" here...was "beta"...')


def test_the_second_node_reports_a_compiler_that_only_it_has(site):
    toolkit = stand_in_toolkit(site.root / "cuda", "12.4", "__GNUC__ > 13")
    stand_in_gcc(site.root / "etc-n2/gcc", "14.2.0")
    site.configure(
        {"profiles": {"p": {"cuda": toolkit, "host_compiler": stand_in_gcc(site.root / "etc/gcc", "13.3.0")}}}
    )
    copy_to_n2(site)
    (line,) = site.run("srun", "--gpuenv=p", "-N2", "true").stderr.splitlines()
    assert line.startswith("gpuenv: n2: ")
    assert "needs gcc 13 or older" in line


def test_a_stalled_syslog_does_not_stall_a_job(site):
    copy_to_n2(site)
    address = site.root / "syslog-n2"
    with socket.socket(type=socket.SOCK_DGRAM, family=socket.AF_UNIX) as syslog:
        syslog.bind(str(address))
        address.chmod(0o666)
        output(site.run("srun", "-p", "gpu", "-w", "n2", "true"))
        assert b"profile=alpha" in syslog.recv(4096, socket.MSG_DONTWAIT)
        for _ in range(20):  # Each sender has a limit of its own, which may come before the queue's.
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(BlockingIOError):
                while sender.sendto(b"x", socket.MSG_DONTWAIT, str(address)):
                    pass
        assert output(site.run("srun", "-p", "gpu", "-w", "n2", *SHOW, timeout=30)) == "alpha"


def test_a_jobs_record_has_the_driver_and_the_gpus_of_its_first_node(site):
    """The files are as the driver's nv-procfs.c prints them."""
    copy_to_n2(site)
    driver = site.root / "driver-n2/nvidia"
    banner = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.90.07  Release Build\nGCC version:  12.2.0\n"
    write(driver / "version", banner)
    write(driver / "gpus/0000:3b:00.0/information", "Model: \t\t NVIDIA H100\nIRQ:   \t\t 9\nGPU UUID: \t GPU-3f9a\n")

    def recorded(*options):
        job = output(site.run("srun", "-p", "gpu", "-w", "n2", *options, "printenv", "SLURM_JOB_ID"))
        record = json.loads(output(site.cli("job", job, "--json")))
        return record["driver"], record["gpus"]

    assert recorded("--gres=gpu:1") == (
        "550.90.07",
        [{"bus": "0000:3b:00.0", "name": "NVIDIA H100", "uuid": "GPU-3f9a"}],
    )
    assert recorded() == ("550.90.07", [])
