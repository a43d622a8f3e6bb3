"""The gate ends on time, and with the right status, whichever of its files hangs."""

import socket

import pytest

from test.hung_mount import hung_mount
from test.support import HANG_LIMIT_S
from tools.files import write

BAD_GPU = {"1.ecc_uncorrected": 1}


@pytest.fixture
def hung(node):
    """A wait in it is beyond any signal."""
    with hung_mount(node.directory / "hung", killable=False) as directory:
        yield directory


def test_a_hung_config_leaves_the_gpus_unchecked(node, hung):
    node.config = hung / "gpuenv.json"
    verdict = node.gate()
    assert verdict.outcome == (0, "unchecked")
    assert "its file system did not answer" in verdict.stderr


def test_so_does_a_hung_slurm_conf(node, hung):
    node.slurm_conf = hung / "slurm.conf"
    verdict = node.gate()
    assert verdict.outcome == (0, "unchecked")
    assert "while reading slurm.conf" in verdict.stderr


def test_a_hung_library_path_is_no_fault_of_the_gpus(node, hung):
    node.configure(library_path=[hung, node.directory], timeout_s=1)
    verdict = node.gate()
    assert verdict.outcome == (0, "unchecked")
    assert verdict.check("driver").startswith("warned: hung for 1 s while loading a library")


@pytest.mark.parametrize("key", ["state_dir", "prometheus_file"])
def test_a_hung_place_to_write_to_costs_a_notice_and_not_the_verdict(node, hung, key):
    node.configure(**{key: hung / "gpuenv"})
    node.describe(BAD_GPU)
    verdict = node.gate()
    assert verdict.outcome == (1, "failed")
    assert str(hung) in verdict.stderr
    node.describe({})
    assert node.gate().outcome == (0, "unchecked" if key == "state_dir" else "passed")


def test_a_hung_metrics_file_does_not_keep_the_history_from_being_written(node, hung):
    node.configure(prometheus_file=hung / "gpuenv.prom")
    node.gate(gpus="0")
    node.gate(gpus="1")
    assert (node.state / "history-v1.json").read_text().count('"nvlink links"') == 2


def test_a_syslog_that_takes_nothing_does_not_hold_the_verdict_up(node, private_dev):
    node.describe({"ecc_uncorrected": 1, "remap_pending": 1, "power_limit_w": 1, "pcie_lanes": 1})
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other,
    ):
        log.bind(str(private_dev / "log"))
        with pytest.raises(BlockingIOError):
            while True:
                other.sendto(b"x", socket.MSG_DONTWAIT, str(private_dev / "log"))
        assert node.gate(gpus="0,1,2,3").outcome == (1, "failed")
    assert (node.state / "history-v1.json").exists()


def test_the_gate_stops_before_slurm_would_drain_the_node_for_a_slow_prolog(node):
    write(node.slurm_conf, "PrologEpilogTimeout=8")
    node.describe({"1.verify_memory": "hang"})
    verdict = node.gate()
    assert verdict.outcome == (0, "unchecked")
    assert verdict.check("memory", "1") == "skipped: the gate's time limit was reached"
    node.describe({"1.verify_memory": "hang", "0.ecc_uncorrected": 1})
    assert node.gate().outcome == (1, "failed")


def test_a_hung_venv_leaves_nccl_unchecked_and_the_gpus_are_still_checked(node, hung):
    venv = {"VIRTUAL_ENV": hung, "PATH": f"{hung}/bin:/usr/bin:/bin"}
    node.describe({"gpus": 1, "sms": 1})
    verdict = node.check("--timeout", str(HANG_LIMIT_S), **venv)
    assert (verdict.outcome, verdict.item("nccl")["could_not_run"]) == ((3, "unchecked"), True)
    assert str(hung) in verdict.item("nccl")["message"]
    assert ("memory", "0") in verdict.having("passed")
