"""Xids and SXids."""

import pytest

from test.health.kernel_log import log_line, log_xid
from test.support import Like
from tools.simulated_node import uuid


def test_a_hardware_xid_drains_once_and_not_the_repaired_node(node, private_dev):
    node.gate()
    log_xid(private_dev, "79, pid=1, name=python, GPU has fallen off the bus.")
    assert node.check().status == 1  # A report does not use the line up.
    verdict = node.gate()
    assert (verdict.status, verdict.having("failed")) == (1, {("xid", "1")})
    assert "Xid 79" in verdict.check("xid", "1")
    assert node.gate().status == 0


@pytest.mark.parametrize(
    ("line", "options", "words"),
    [
        ("31, pid=1, name=a.out, Ch 00000008, MMU Fault", {}, "passed: Xid 31 ignored"),
        ("13, pid=1, name=): 79, Graphics Exception", {}, "passed: Xid 13"),
        ("109, pid=1, name=python, CTX SWITCH TIMEOUT", {}, "warned: Xid 109"),
        *[(f"{number}, an event", {}, f"warned: Xid {number} since") for number in (63, 92, 94, 121)],
        ("79, written by a program", {"priority": 12}, "passed: no Xid"),
        ("79, GPU has fallen off the bus.", {"bus": "4a"}, "passed: no Xid"),
    ],
)
def test_an_applications_xid_or_another_gpus_never_drains(node, private_dev, line, options, words):
    node.gate()
    log_xid(private_dev, line, **options)
    verdict = node.gate()
    assert (verdict.status, verdict.check("xid", "1")[: len(words)]) == (0, words)


def test_an_xid_from_before_the_first_check_only_warns(node, private_dev):
    log_xid(private_dev, "48, An uncorrectable double bit error")
    assert node.gate().check("xid", "1") == Like("warned: Xid 48 ...since the last boot")


def test_an_xid_drains_once_for_a_board_however_many_slices_it_has(node, private_dev):
    node.describe({"1.slices": 2})
    slices = [{"gpus": "0", "CUDA_VISIBLE_DEVICES": uuid(1, number)} for number in range(2)]
    assert [node.gate(**job).status for job in slices] == [0, 0]
    log_xid(private_dev, "48, An uncorrectable double bit error")
    assert [node.gate(**job).status for job in slices] == [1, 0]


@pytest.mark.parametrize(("actions", "status"), [([1, 0], 0), ([0, 1], 1), ([4, 1, 0], 0), ([1, 0, 2], 1)])
def test_only_the_last_xid_154_counts(node, private_dev, actions, status):
    node.gate()
    for action in actions:
        log_xid(private_dev, f"154, GPU recovery action changed from 0x9 (Other) to 0x{action} (Something)")
    assert node.gate().status == status


def test_without_slurmctld_an_xid_is_kept_until_a_prolog_has_failed_for_it(node, private_dev):
    node.gate()
    log_xid(private_dev, "48, An uncorrectable double bit error")
    # Slurm ignores a health check's exit status.
    verdicts = [node.gate(SLURMD_NODENAME="n1", SLURM_JOB_ID=job, gpus=job and "1") for job in ("", "7", "7")]
    assert [verdict.having("failed") for verdict in verdicts] == [{("xid", "1")}, {("xid", "1")}, set()]


def test_a_fatal_sxid_drains_once_and_another_warns(node, private_dev):
    node.gate()
    log_line(private_dev, "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 PRIV error (First)")
    log_line(private_dev, "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Data {0x10000000, 0x00000000}")
    verdict = node.gate()
    assert (verdict.status, verdict.check("sxid")[:18]) == (0, "warned: SXid 12028")
    log_line(private_dev, "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up")
    verdict = node.gate()
    assert (verdict.status, verdict.check("sxid")[:18]) == (1, "failed: SXid 20034")
    assert node.gate().check("sxid") == "passed: no SXid since the last check"


def test_a_program_cannot_forge_an_sxid_by_crashing_under_a_switchs_name(node, private_dev):
    node.gate()
    name = "nvidia-nvswitch0: SXid (PCI:0000:06:00.0): 20034, Fatal, x"
    log_line(private_dev, f"{name[:15]}[4242]: segfault at 0 ip 0000561 sp 00007ff error 6 in {name}[561+1000]", 6)
    assert node.gate().check("sxid") == "passed: no SXid since the last check"


def test_a_kernel_log_that_can_no_longer_be_read_leaves_the_gpus_unchecked(node, private_dev):
    node.gate()
    (private_dev / "kmsg").unlink()
    assert node.gate().outcome == (0, "unchecked")


@pytest.mark.parametrize(("others", "status"), [("enforce", 1), ("observe", 0)])
def test_an_observed_partition_does_not_use_up_an_xid_that_another_would_drain_for(node, private_dev, others, status):
    node.configure(mode=others, partitions=[{"match": "debug", "gate": {"mode": "observe"}}])
    node.gate()
    log_xid(private_dev, "119, Timeout waiting for RPC from GSP")
    assert node.gate(SLURM_JOB_PARTITION="debug").outcome == (0, "failed")
    node.configure()
    assert node.gate(SLURM_JOB_PARTITION="batch").status == status


def test_lines_that_the_kernel_overwrote_unread_leave_the_gpus_unchecked_once(node, private_dev):
    node.gate()
    (private_dev / "kmsg").write_text("6,50,99,-;a flood\n")
    verdict = node.gate()
    assert (verdict.outcome, verdict.check("xid", "1")) == (
        (0, "unchecked"),
        Like("skipped: ...overwritten 48 lines..."),
    )
    (private_dev / "kmsg").write_text("6,51,99,-;the next line\n")
    assert node.gate().outcome == (0, "passed")
    (private_dev / "kmsg").write_text("6,90,99,-;a flood\n")
    log_xid(private_dev, "79, GPU has fallen off the bus.")
    assert node.gate().having("failed") == {("xid", "1")}
