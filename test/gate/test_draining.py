"""What the gate does to a real Slurm's nodes and jobs, and what it leaves alone."""

import json
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from test.gate.health_check import health_check
from test.health.lone_node import LoneNode
from test.hung_mount import hung_mount
from test.support import Like
from tools.cluster import NODES, wait_until
from tools.files import write

BAD_DRIVER = {"cuInit": 803}
BAD_GPU = {"ecc_uncorrected": 1}
JOB = {"SLURM_JOB_ID": "999999", "SLURM_JOB_GPUS": "0"}


def report_of(process):
    return json.loads(process.communicate(timeout=300)[0])


@contextmanager
def silent_slurmctld(cluster):
    (daemon,) = (daemon for daemon in cluster.daemons if "slurmctld" in daemon.args)
    daemon.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.send_signal(signal.SIGCONT)


def test_without_a_count_only_a_fault_of_the_nodes_own_hardware_drains(gated):
    gated.gpus["n1"].describe(BAD_DRIVER)
    gated.gpus["n2"].describe(BAD_GPU)
    with silent_slurmctld(gated):
        shared, own = map(report_of, [health_check(gated, name, "--json", **JOB) for name in NODES])
    assert (shared["verdict"], shared["drain"], own["drain"]) == ("failed", False, True)
    assert shared["notices"][0] == Like("...slurmctld did not answer...all nodes...")
    assert gated.node_states()["n1"] == "idle"


def test_nodes_that_fail_at_the_same_moment_keep_to_the_limit(gated):
    for node in gated.gpus.values():
        node.describe(BAD_DRIVER)
    for _ in range(3):
        statuses = [
            check.wait()
            for check in [health_check(gated, name, SLURM_JOB_NODELIST=name, **JOB) for name in reversed(NODES)]
        ]
        states = [state.rstrip("*") for state in gated.node_states().values()]  # A resumed node is not yet pinged.
        assert (sorted(statuses), sorted(states)) == ([0, 1], ["drain", "idle"])
        gated.resume()


def test_a_drain_that_cannot_be_counted_afterwards_is_undone(gated, tmp_path):
    once = f'#!/bin/sh\n/bin/mkdir {tmp_path}/asked && exec {shutil.which("sinfo")} "$@"\n'
    write(tmp_path / "sinfo", once, executable=True)
    gated.gpus["n1"].describe(BAD_DRIVER)
    assert health_check(gated, "n1", PATH=str(tmp_path), **JOB).wait() == 0
    assert gated.node_states()["n1"].startswith("idle")


def test_the_limit_applies_within_each_partition(gated):
    for name, node in gated.gpus.items():
        node.describe(BAD_GPU)
        node.configure(max_drained=1, partitions=[{"match": "both", "gate": {"max_drained": 0.5}}])
        notices = report_of(health_check(gated, name, "--json", SLURM_JOB_PARTITION="plain", **JOB))["notices"]
    assert gated.node_states() == {"n1": "drain", "n2": "idle"}
    assert "gate.max_drained is reached in partition both" in notices[0]


def test_a_broken_limit_in_another_partition_of_the_node_stops_a_jobs_drain(gated):
    job = JOB | {"SLURM_JOB_PARTITION": "plain"}
    for name, node in gated.gpus.items():
        node.describe(BAD_GPU)
        node.configure(max_drained=1, partitions=[{"match": "second", "gate": {"max_drained": "10%"}}])
        health_check(gated, name, "--level", "passive", **job).communicate()
    assert gated.node_states() == {"n1": "drain", "n2": "idle"}


def test_the_gate_and_validate_say_that_a_mistyped_setting_stops_all_drains(gated):
    node = gated.gpus["n1"]
    node.configure(mdoe="enforce")
    assert "drains no node" in report_of(health_check(gated, "n1", "--json", "--level", "passive", **JOB))["notices"][0]
    for config, warning in [
        ({"gate": {"mdoe": "enforce"}}, "drains no node until"),
        ({"partitions": [{"match": "gpu", "gate": {"mdoe": "enforce"}}]}, "in partition gpu...drains no node there"),
    ]:
        gated.configure(config)
        assert gated.cli("validate").stderr == Like(f"...{warning}...")
        assert gated.cli("validate", "--node").stderr == Like(f"...{warning}...")
    gated.configure({"profiles": {"p": {"cdua": "/x"}}})
    assert "drains" not in gated.cli("validate").stderr


def test_a_healthy_job_asks_slurm_nothing_and_a_large_one_takes_turns(gated, tmp_path):
    calls = write(tmp_path / "calls", "")
    for name in ("sinfo", "squeue", "scontrol"):
        script = f'#!/bin/sh\necho {name} $(date +%s.%N) >>{calls}\nexec {shutil.which(name)} "$@"\n'
        write(tmp_path / name, script, executable=True)
    job = JOB | {"PATH": str(tmp_path), "SLURM_NODELIST": "other[1-40],n1"}
    assert (health_check(gated, "n1", "--level", "passive", **job).wait(), calls.read_text()) == (0, "")
    gated.gpus["n1"].describe(BAD_DRIVER | {"nvmlInit": 18})
    start = time.time()
    assert health_check(gated, "n1", "--level", "passive", **job).wait() == 1
    first, when = calls.read_text().split()[:2]
    assert (first, float(when) - start >= 2) == ("sinfo", True)


def test_an_xid_is_not_used_up_while_the_limit_keeps_the_node_in_service(gated, tmp_path):
    node = LoneNode(gated, tmp_path)
    node.slurm_conf = gated.root / "slurm.conf"
    kmsg = write(node.replace_directory("/dev") / "kmsg", "6,1,1,-;booted\n")
    write(kmsg.with_name("null"), "")
    node.gate(SLURMD_NODENAME="n1")
    gated.admin("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=gpuenv: an earlier fault")
    kmsg.write_text("4,2,9,-;NVRM: Xid (PCI:0000:2a:00): 48, An uncorrectable double bit error\n")
    outcomes = []
    for _ in range(3):
        outcomes.append(node.gate("--level", "passive", SLURMD_NODENAME="n1").outcome)
        gated.resume()
    assert outcomes == [(0, "failed"), (1, "failed"), (0, "passed")]


@pytest.mark.parametrize("partition", ["both", "plain", "second"])
def test_a_health_check_does_not_drain_a_node_that_is_in_any_observed_partition(gated, partition):
    gated.gpus["n2"].describe(BAD_GPU)
    gated.gpus["n2"].configure(partitions=[{"match": partition, "gate": {"mode": "observe"}}])
    report = report_of(health_check(gated, "n2", "--json"))
    assert (report["verdict"], report["drain"], gated.node_states()["n2"]) == ("failed", False, "idle")


@pytest.mark.parametrize("state", ["FAIL", "DRAIN"])
def test_an_admins_reason_stays(gated, state):
    gated.admin("scontrol", "update", "NodeName=n1", f"State={state}", "Reason=fan on order")
    gated.gpus["n1"].describe(BAD_GPU)
    status, reason = health_check(gated, "n1").wait(), gated.drain_reason("n1")
    gated.admin("scontrol", "update", "NodeName=n1", "State=RESUME")
    assert (status, reason) == (1, "fan on order")


def test_a_fault_goes_into_the_comment_of_one_task_of_an_array(gated):
    job = gated.submit("sleep 600", "--array=0-1", "-w", "n1", "--gres=gpu:1", "--comment=mine")
    wait_until(lambda: len(gated.gpus["n1"].log("context")) == 2, "both prologs")
    gated.gpus["n1"].describe(BAD_GPU)
    # The last task has the array's own id.
    health_check(gated, "n1", SLURM_JOB_ID=job, SLURM_JOB_GPUS="1", SLURM_JOB_COMMENT="mine").wait()
    comments = dict(line.split(" ", 1) for line in gated.admin("squeue", "-hj", job, "-o", "%K %k").splitlines())
    assert (comments["0"], comments["1"][:16]) == ("mine", "mine gpuenv: n1:")


@pytest.mark.parametrize(("flags", "state"), [("Flags=maint", "maint"), ("Flags=ignore_jobs", "resv")])
def test_an_empty_node_in_a_reservation_gets_every_check(gated, flags, state):
    gated.admin(
        "scontrol",
        "create",
        "reservation",
        "Reservation=r",
        "Nodes=n1",
        "Users=root",
        "StartTime=now",
        "Duration=5",
        flags,
    )
    try:
        wait_until(lambda: gated.node_states()["n1"] == state, "the reservation")
        assert report_of(health_check(gated, "n1", "--json"))["verdict"] == "passed"
    finally:
        gated.admin("scontrol", "delete", "ReservationName=r")
    assert len(gated.gpus["n1"].log("context")) == 4


def test_a_node_whose_gpus_are_only_counted_is_not_drained_for_having_no_nvidia_driver(gated, tmp_path):
    conf = shutil.copy(gated.root / "slurm.conf", tmp_path)
    gated.gpus["n1"].describe({"nvmlInit": 9, "cuInit": 100})
    assert health_check(gated, "n1", SLURM_CONF=conf).wait() == 0
    assert health_check(gated, "n1").wait() == 1


def test_the_node_is_drained_although_the_history_cannot_be_written(gated):
    gated.gpus["n1"].describe(BAD_GPU)
    with hung_mount(gated.root / "hung", killable=False) as hung:
        gated.gpus["n1"].configure(state_dir=hung / "state")
        assert gated.run("srun", "-w", "n1", "--gres=gpu:1", "true").returncode != 0
        assert gated.drain_reason("n1").startswith("gpuenv: GPU 0")
