"""A check that could not run gives `unchecked`, and one that does not apply does not."""

import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from test.health.lone_node import LoneNode
from tools.installation import Installation

COULD_NOT_RUN = [
    ({"1.cuMemAlloc": 2}, "memory", "1"),
    ({"1.verify_memory": "killed"}, "host-link", "1"),
    ({"1.compute_fp64": 701}, "sm-fp64", "1"),
    ({"1.cuMemAllocHost": 2}, "host-link", "1"),
    ({"1.cuMemcpyPeerAsync": 2}, "peer", "1"),
    ({"1.nvmlDeviceGetTotalEccErrors": 999}, "ecc", "1"),
    ({"1.nvmlDeviceGetNvLinkState": 10}, "nvlink", "1"),
    ({"1.nvmlDeviceGetRemappedRows": 999}, "remap", "1"),
    ({"bad_part": "fp32"}, "sm-fp32", "1"),
    ({"nvmlInit": 9}, "remap", "1"),
    ({"ncclCommInitAll": 1}, "nccl", None),
    ({"ncclCommInitAll": "crash"}, "nccl", None),
]
DOES_NOT_APPLY = [
    ({"arch": 61}, "sm-tensor"),
    ({"integrated": 1}, "memory"),
    ({"peer_access": 0}, "peer"),
    ({"nvlinks": 0, "fabric_state": 0}, "fabric-health"),
    ({"nvmlDeviceGetTotalEccErrors": 3}, "ecc"),
    ({"old_fields": 1}, "nvlink-errors"),
]


@pytest.mark.parametrize(("machine", "check", "gpu"), COULD_NOT_RUN, ids=lambda value: str(value)[:40])
def test_a_check_that_could_not_run_leaves_the_verdict_unchecked(node, machine, check, gpu):
    node.describe(machine | {"gpus": 2})
    verdict = node.gate()
    assert (verdict.outcome, verdict.item(check, gpu)["could_not_run"]) == ((0, "unchecked"), True)
    assert node.check().outcome == (3, "unchecked")


@pytest.mark.parametrize(("machine", "check"), DOES_NOT_APPLY, ids=lambda value: str(value)[:40])
def test_a_check_that_does_not_apply_leaves_it_passed(node, machine, check):
    node.describe(machine)
    verdict = node.gate()
    item = verdict.item(check, "1")
    assert (verdict.outcome, item["status"], item["could_not_run"]) == ((0, "passed"), "skipped", False)


def test_a_node_without_nccl_passes_but_a_job_whose_own_nccl_is_missing_does_not(node):
    (node.directory / "libnccl.so.2").unlink()
    assert node.check(GPUENV_NCCL="/absent/libnccl.so.2").outcome == (3, "unchecked")
    node.replace_directory("/etc")  # Without ld.so.cache, the loader does not find this machine's own NCCL.
    verdict = node.gate()
    if "No such file" not in verdict.check("nccl"):
        pytest.skip("this machine has an NCCL in a directory that the loader always searches")
    assert verdict.outcome == (0, "passed")


def test_what_could_not_run_is_logged_once_for_each_cause(node, syslog):
    node.describe({"1.verify_memory": "killed"})
    node.gate(gpus="1")
    cause, summary = syslog()
    assert re.match(r"<28>.*could not run: .*the probe was killed by signal 9$", cause)
    assert summary.endswith("unchecked, because some checks did not run")


def test_a_probe_that_cannot_start_is_named(tmp_path):
    broken = Installation(tmp_path)
    (broken.prefix / "libexec/gpuenv/gpuenv-probe").write_text("not a program")
    node = LoneNode(broken, tmp_path / "node")
    verdict = node.gate()
    assert (verdict.outcome, verdict.item("memory", "0")["could_not_run"]) == ((0, "unchecked"), True)
    assert "could not be started" in verdict.check("driver")
    assert node.check().outcome == (3, "unchecked")


def test_the_gpu_test_program_says_unchecked_too(node):
    node.describe({"gpus": 1, "sms": 1, "cuMemAllocHost": 2})
    program = node.installation.prefix / "libexec/gpuenv/gpuenv-gpu-test"
    assert subprocess.run(program, env={"LD_LIBRARY_PATH": node.directory}, capture_output=True).returncode == 3


def test_a_libcuda_that_is_only_off_the_loaders_path_does_not_drain(node):
    shutil.move(node.directory / "libcuda.so.1", node.directory / "elsewhere")
    verdict = node.gate()
    if "no CUDA driver" not in verdict.check("driver"):
        pytest.skip("this machine has a real driver, which the probe found")
    assert verdict.outcome == (0, "unchecked")
    assert verdict.check("driver").endswith("add the directory of its libcuda.so.1 to gate.library_path")
    assert verdict.check("ecc", "0").startswith("passed")


def test_a_report_names_the_node_the_time_and_the_job(node):
    start = datetime.now(UTC).replace(microsecond=0)
    for report in (node.gate(SLURMD_NODENAME="n7").report, node.check(SLURMD_NODENAME="n7", SLURM_JOB_ID="7").report):
        assert (report["node"], report["job"]) == ("n7", "7")
        assert start <= datetime.fromisoformat(report["time"]) <= datetime.now(UTC)
    assert node.check("--level", "passive").report["job"] is None


def test_check_names_a_setting_of_the_gate_that_it_cannot_use(node):
    node.configure(skip=["ncl"])
    assert '"ncl"' in node.check("--level", "passive").stderr
