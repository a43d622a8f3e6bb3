"""gate.reuse_s: a prolog relies on a pass that is still good."""

import pytest

from test.health.kernel_log import log_xid
from test.support import Like
from tools.simulated_node import uuid

SMALL = {"sms": 1}
BRIEF = {"skip": ["sm-tensor", "sm-math", "sm-exchange", "sm-registers", "cache"]}


@pytest.fixture
def node(node):
    node.configure(reuse_s=3600, **BRIEF)
    node.describe(SMALL)
    return node


def epilog(node, gpus="0,1"):
    return node.gate(gpus=gpus, SLURM_SCRIPT_CONTEXT="epilog_slurmd")


def contexts_of_prolog(node, *options, gpus="0,1", change=None):
    node.describe(SMALL | (change or {}))
    node.verdict = node.gate(*options, gpus=gpus, SLURM_JOB_ID="8")
    return node.log("context")


def test_a_pass_serves_one_job_and_the_report_names_it(node):
    epilog(node)
    assert contexts_of_prolog(node) == []
    assert node.verdict.outcome == (0, "passed")
    assert node.verdict.check("memory", "1") == Like("skipped: it passed in the epilog of job 7, at ...")
    assert node.verdict.item("ecc", "1")["status"] == "passed"
    assert contexts_of_prolog(node) == [uuid(0), uuid(1)]
    assert contexts_of_prolog(node) == [uuid(0), uuid(1)]  # A prolog's own pass is followed by its job.


def test_only_the_gpus_without_a_pass_run_kernels_and_an_epilog_always_does(node):
    epilog(node, "0")
    assert (contexts_of_prolog(node), node.verdict.outcome) == ([uuid(1)], (0, "passed"))
    epilog(node, "0")
    node.describe(SMALL)
    epilog(node, "0")
    assert node.log("context") == [uuid(0)]


@pytest.mark.parametrize("counter", ["ecc_corrected", "pcie_replays", "nvlink_crc_errors"])
def test_a_counter_that_has_moved_spoils_the_pass(node, counter):
    epilog(node)
    assert contexts_of_prolog(node, change={f"1.{counter}": 1}) == [uuid(1)]


def test_a_passive_check_still_drains(node):
    epilog(node)
    contexts_of_prolog(node, change={"1.ecc_uncorrected": 1})
    assert node.verdict.outcome == (1, "failed")


def test_any_xid_or_a_reboot_spoils_it(node, private_dev):
    node.reboot()
    epilog(node)
    log_xid(private_dev, "31, pid=1, name=a.out, MMU Fault")
    assert contexts_of_prolog(node) == [uuid(1)]
    epilog(node)
    node.reboot()
    assert contexts_of_prolog(node) == [uuid(0), uuid(1)]


def test_so_does_a_failed_check_by_hand(node):
    epilog(node, "0")
    node.describe(SMALL | {"0.stuck_one_at": 0.5})
    assert node.check(CUDA_VISIBLE_DEVICES="0").status == 1
    assert contexts_of_prolog(node, gpus="0") == [uuid(0)]


@pytest.mark.parametrize(
    "settings",
    [{}, {"reuse_s": 0}, {"reuse_s": 60}, {"reuse_s": 3600, "skip": BRIEF["skip"][1:]}],
    ids=["default", "zero", "too old", "a check more"],
)
def test_a_pass_must_be_wanted_recent_and_complete(node, settings):
    node.set_uptime(100_000)
    epilog(node, "0")
    node.set_uptime(100_600)
    node.configure(**BRIEF | settings)
    assert contexts_of_prolog(node, gpus="0") == [uuid(0)]
