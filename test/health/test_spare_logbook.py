"""No fault is forgotten while the state directory hangs, or when its logbooks are lost."""

import json
import shutil

import pytest

from test.health.kernel_log import log_xid
from test.hung_mount import hung_mount
from test.support import Like

XID = "119, Timeout waiting for RPC from GSP"
WRONG_ANSWER = {"sms": 2, "1.bad_part": "fp32", "1.bad_sm": 1}


@pytest.fixture
def node(node, private_dev):
    """A job in the partition `debug` drains nothing, so the faults that it finds stand."""
    node.own_run = node.replace_directory("/run")
    node.configure(level="passive", partitions=[{"match": "debug", "gate": {"mode": "observe"}}])
    node.reboot()
    return node


def reboot(node):
    node.reboot()
    shutil.rmtree(node.own_run / "gpuenv", ignore_errors=True)


def find_a_wrong_answer(node):
    node.describe(WRONG_ANSWER)
    assert node.gate("--level", "quick", gpus="1", SLURM_JOB_PARTITION="debug").outcome == (0, "failed")
    node.describe({})


def lose_logbooks(node, how):
    files = list(node.state.glob("logbook-v1*.json"))
    assert len(files) == 2
    for file in files:
        file.unlink() if how == "deleted" else file.write_text("{")


def test_while_it_hangs_a_standing_fault_keeps_a_job_off_and_no_run_passes(node):
    find_a_wrong_answer(node)
    with hung_mount(node.state):
        verdict = node.gate(gpus="0")
        assert (verdict.outcome, verdict.check("state")) == ((0, "unchecked"), Like("warned: ...did not answer..."))
        verdict = node.gate(gpus="1")
        assert (verdict.status, verdict.having("failed")) == (1, {("sm-fp32", "1")})
    assert node.gate().outcome == (0, "passed")  # The prolog has failed for it, which settles it.


def test_an_xid_during_a_hang_drains_once(node, private_dev):
    node.gate()
    with hung_mount(node.state):
        log_xid(private_dev, XID)
        assert [node.gate().status for _ in range(2)] == [1, 0]
    assert node.gate().outcome == (0, "passed")


def test_what_is_found_in_a_hang_since_the_boot_is_added_to_the_earlier_faults(node, private_dev):
    find_a_wrong_answer(node)
    reboot(node)
    with hung_mount(node.state):
        log_xid(private_dev, XID, bus="1a")
        assert node.gate(SLURM_JOB_PARTITION="debug").having("failed") == {("xid", "0")}
        assert node.gate(gpus="1").outcome == (0, "unchecked")
    assert node.gate().having("failed") == {("xid", "0"), ("sm-fp32", "1")}


def test_a_fault_is_kept_if_the_hang_begins_as_it_is_written(node):
    node.gate()
    with hung_mount(node.state / "evidence"):
        find_a_wrong_answer(node)
    assert node.gate().having("failed") == {("sm-fp32", "1")}


def test_a_state_directory_that_gives_errors_counts_as_one_that_hangs(node):
    find_a_wrong_answer(node)
    node.state.rename(node.directory / "elsewhere")
    node.state.symlink_to(node.state)
    assert [node.gate(gpus=gpu).outcome for gpu in "01"] == [(0, "unchecked"), (1, "failed")]


@pytest.mark.parametrize("how", ["damaged", "deleted"])
def test_lost_logbooks_lose_no_fault_and_bring_back_none(node, private_dev, how):
    node.gate(gpus="0,1,2")
    log_xid(private_dev, XID, bus="3a")
    assert node.gate(gpus="2").status == 1
    find_a_wrong_answer(node)
    log_xid(private_dev, XID, bus="1a")
    lose_logbooks(node, how)
    assert node.gate(gpus="2").status == 0
    assert node.gate(gpus="0,1,2").having("failed") == {("xid", "0"), ("sm-fp32", "1")}


@pytest.mark.parametrize("how", ["damaged", "deleted"])
def test_if_they_are_lost_in_a_reboot_every_xid_since_then_counts(node, private_dev, how):
    node.gate()
    lose_logbooks(node, how)
    reboot(node)
    log_xid(private_dev, XID)
    assert node.gate(gpus="0").outcome == (0, "unchecked")
    assert [node.gate().having("failed") for _ in range(2)] == [{("xid", "1")}, set()]


def test_deleting_the_whole_directory_starts_afresh(node):
    find_a_wrong_answer(node)
    shutil.rmtree(node.state)
    assert [node.gate().outcome for _ in range(2)] == [(0, "passed")] * 2
    assert json.loads((node.state / "logbook-v1.json").read_text())["sequence"] == 2


def test_only_root_can_reach_the_spare(node):
    node.wrapper += ["/bin/sh", "-c", 'umask 0 && exec "$@"', "sh"]
    node.gate()
    assert (node.own_run / "gpuenv").stat().st_mode & 0o777 == 0o700
