"""The way back into service: `gpuenv resume` and gate.auto_resume, on a real Slurm."""

import json
import shutil
import subprocess
import time

import pytest

from test.gate.health_check import health_check
from test.health.lone_node import LoneNode
from test.support import output
from tools.cluster import wait_until
from tools.files import write
from tools.simulated_node import serial_number

NEEDS_RESET = {"1.remap_pending": 1}
WRONG_ANSWER = {"1.bad_part": "fp32", "1.bad_sm": 1}
# Most tests are about the decision, so they leave the slow kernels out.
BRIEF = {"deep_s": 0.1, "skip": ["memory", "sm-tensor", "sm-fp64", "sm-shared", "sm-integer", "stress", "peer", "nccl"]}


def on_n1(gated, *arguments, **variables):
    """As root, in a shell on the node."""
    command = [gated.gpuenv, "--config", gated.gpus["n1"].config, *arguments]
    variables = gated.environment | {"SLURMD_NODENAME": "n1"} | variables
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


def state(gated):
    return gated.node_states()["n1"].rstrip("*")  # A resumed node is not yet pinged.


def check_health(gated):
    return json.loads(health_check(gated, "n1", "--json").communicate(timeout=300)[0])


def set_state(gated, *settings):
    gated.admin("scontrol", "update", "NodeName=n1", *settings)


def break_and_repair(gated, fault):
    gated.gpus["n1"].describe(fault)
    check_health(gated)
    assert state(gated) == "drain"
    gated.gpus["n1"].describe({})


@pytest.fixture
def n1(gated):
    gated.gpus["n1"].configure(**BRIEF)
    return gated.gpus["n1"]


@pytest.fixture
def resuming(n1):
    n1.configure(auto_resume=True, **BRIEF)
    return n1


def test_from_a_fault_to_the_drain_the_evidence_the_repair_and_the_next_job(gated, tmp_path):
    gpus, shared = gated.gpus["n1"], tmp_path / "shared"
    gpus.configure(deep_s=0.2, report_dir=shared)

    def in_fleet():
        (node,) = (
            node for node in json.loads(output(on_n1(gated, "fleet", "--json")))["nodes"] if node["node"] == "n1"
        )
        return node["state"].rstrip("*"), node["verdict"], [problem["kind"] for problem in node["problems"]]

    job = ["srun", "-w", "n1", "--gres=gpu:1", "printenv", "SLURMD_NODENAME"]
    assert output(gated.run(*job)) == "n1"
    gpus.describe({"0.stuck_one_at": 0.5})
    assert gated.run(*job).returncode != 0
    wait_until(lambda: in_fleet() == ("drained", "failed", ["drained"]), "the fleet to show the drain")
    reason = gated.drain_reason("n1")

    too_early = on_n1(gated, "resume")
    assert (too_early.returncode, gated.drain_reason("n1")) == (1, reason)
    assert "still fails: GPU 0" in too_early.stdout

    gpus.describe({"0.serial": 7})
    resumed = json.loads(output(on_n1(gated, "resume", "--json")))
    assert (resumed["level"], resumed["verdict"], resumed["resumed"]) == ("deep", "passed", True)
    assert output(gated.run(*job)) == "n1"
    wait_until(lambda: in_fleet() == ("idle", "passed", []), "the fleet to show the repair")

    evidence = output(on_n1(gated, "evidence", serial_number(0)))
    assert [
        part for part in (reason, "  back in service", "Removed by", "1 word read back wrong") if part not in evidence
    ] == []


@pytest.mark.parametrize("reason", ["fan on order", "gpuenv: upgrading it", "Prolog error"])
def test_an_admins_own_drain_is_never_undone(gated, resuming, reason):
    set_state(gated, "State=DRAIN", f"Reason={reason}")
    assert check_health(gated)["verdict"] == "passed"
    result = on_n1(gated, "resume")
    assert (result.returncode, state(gated), gated.drain_reason("n1")) == (2, "drain", reason)
    assert f"stays out of service: {reason}" in result.stderr


@pytest.mark.parametrize("new_reason", ["{} | keep it for the vendor", "{} : ticket 12", "fan on order"])
def test_an_admin_can_take_over_the_gates_drain(gated, resuming, new_reason):
    break_and_repair(gated, NEEDS_RESET)
    set_state(gated, "State=DRAIN", "Reason=" + new_reason.format(gated.drain_reason("n1")))
    check_health(gated)
    assert (on_n1(gated, "resume").returncode, state(gated)) == (2, "drain")


def test_an_old_reason_of_the_gates_that_an_admin_pastes_is_the_admins(gated, resuming):
    break_and_repair(gated, NEEDS_RESET)
    reason = gated.drain_reason("n1")
    gated.resume()
    time.sleep(1)  # Drains are ordered by the second.
    check_health(gated)
    set_state(gated, "State=DRAIN", f"Reason={reason}")
    check_health(gated)
    assert (on_n1(gated, "resume").returncode, state(gated)) == (2, "drain")


def test_it_runs_the_check_that_drained_the_node_although_another_partition_skips_it(gated, n1):
    break_and_repair(gated, WRONG_ANSWER)
    n1.configure(partitions=[{"match": "both", "gate": {"skip": [*BRIEF["skip"], "sm-fp32"]}}], **BRIEF)
    n1.describe(WRONG_ANSWER)
    assert (on_n1(gated, "resume").returncode, state(gated)) == (1, "drain")


def test_the_drain_is_recorded_although_the_evidence_cannot_be_written(gated, resuming):
    write(resuming.state / "evidence", "in the way")
    break_and_repair(gated, NEEDS_RESET)
    check_health(gated)
    assert state(gated) == "idle"


def test_an_admin_can_take_it_over_while_the_checks_run(gated, n1, tmp_path):
    break_and_repair(gated, NEEDS_RESET)
    # Each use of a GPU is in the simulator's log, so this acts at the first question after the checks.
    take_over = f"grep -q context {n1.directory}/log && scontrol update NodeName=n1 State=DRAIN Reason=mine"
    write(tmp_path / "sinfo", f'#!/bin/sh\n{take_over}\nexec {shutil.which("sinfo")} "$@"\n', executable=True)
    result = on_n1(gated, "resume", PATH=f"{tmp_path}:/usr/bin")
    assert (result.returncode, state(gated), gated.drain_reason("n1")) == (3, "drain", "mine")


def test_a_drain_that_the_node_has_no_record_of_is_resumed_only_by_hand(gated, resuming):
    """As after an upgrade, or after the reboot of a node without a disk."""
    break_and_repair(gated, NEEDS_RESET)
    shutil.rmtree(resuming.state)
    check_health(gated)
    assert state(gated) == "drain"
    assert (on_n1(gated, "resume").returncode, state(gated)) == (0, "idle")


def test_a_node_that_was_switched_off_for_the_repair_is_resumed_only_by_hand(gated, resuming):
    break_and_repair(gated, NEEDS_RESET)
    reason = f"Reason={gated.drain_reason('n1')} : Not responding"
    for flag in ("DOWN", "DRAIN"):
        set_state(gated, f"State={flag}", reason)
    assert (check_health(gated)["level"], state(gated)) == ("quick", "drain")
    assert (on_n1(gated, "resume").returncode, state(gated)) == (0, "idle")


def test_a_node_that_cannot_be_checked_stays_drained(gated, n1):
    break_and_repair(gated, NEEDS_RESET)
    (n1.directory / "libnvidia-ml.so.1").unlink()
    result = on_n1(gated, "resume")
    assert (result.returncode, state(gated)) == (3, "drain")
    assert "some checks did not run" in result.stdout


def test_a_node_that_still_has_a_job_is_not_touched(gated, resuming):
    gated.wait_for_running(gated.submit("sleep 600", "-w", "n1"))
    resuming.describe(NEEDS_RESET)
    check_health(gated)
    resuming.describe({})
    check_health(gated)
    result = on_n1(gated, "resume")
    assert (result.returncode, "n1 is draining; wait" in result.stderr, resuming.log("context")) == (3, True, [])


def test_a_node_in_service_is_left_alone_and_a_user_cannot_resume_one(gated, n1):
    assert "in service already" in output(on_n1(gated, "resume"))
    assert n1.log("context") == []
    break_and_repair(gated, NEEDS_RESET)
    if gated.user.pw_uid == n1.state.stat().st_uid:
        pytest.skip("the jobs' user is Slurm's admin here")
    result = gated.run(gated.gpuenv, "--config", n1.config, "resume", env={"SLURMD_NODENAME": "n1"})
    assert (result.returncode, "run this as root" in result.stderr, state(gated)) == (3, True, "drain")


def test_a_replaced_gpu_is_not_held_to_the_speeds_of_its_slot(gated, n1):
    n1.configure(**BRIEF | {"skip": [check for check in BRIEF["skip"] if check != "peer"]})
    n1.describe({"peer_speed": 200})
    for _ in range(3):
        check_health(gated)
    break_and_repair(gated, NEEDS_RESET)
    n1.describe({"peer_speed": 200, "0.peer_speed": 50})  # GPU 0 sends to GPU 1.
    assert on_n1(gated, "resume").returncode == 1
    n1.describe({"peer_speed": 200, "0.peer_speed": 50, "1.serial": 7})
    assert "GPU 1 (GPU-51070100) has replaced another GPU" in output(on_n1(gated, "resume"))


def test_the_health_check_resumes_a_node_after_a_reset_but_not_for_ever(gated, resuming):
    for expected in ("idle", "idle", "drain"):
        break_and_repair(gated, NEEDS_RESET)
        report = check_health(gated)
        assert (state(gated), report["level"]) == (expected, "deep" if expected == "idle" else "quick")
    assert "its fault keeps coming back" in report["notices"][0]


@pytest.mark.parametrize(
    "settings",
    [{}, {"auto_resume": True, "partitions": [{"match": "both", "gate": {"auto_resume": False}}]}],
    ids=["by default", "in one partition"],
)
def test_the_health_check_resumes_nothing_unless_it_is_turned_on(gated, n1, settings):
    n1.configure(**BRIEF | settings)
    break_and_repair(gated, NEEDS_RESET)
    assert (check_health(gated)["verdict"], state(gated)) == ("passed", "drain")


def test_the_health_check_never_resumes_after_a_wrong_answer(gated, resuming):
    break_and_repair(gated, WRONG_ANSWER)
    report = check_health(gated)
    assert (report["verdict"], state(gated)) == ("passed", "drain")
    assert "reset does not cure" in report["notices"][0]


def test_nor_after_one_that_came_while_the_node_was_drained(gated, resuming):
    for fault in (NEEDS_RESET, WRONG_ANSWER):
        break_and_repair(gated, fault)
    failed = [item["id"] for item in check_health(gated)["checks"] if item["status"] == "failed"]
    assert (failed, state(gated)) == (["sm-fp32"], "drain")


def test_after_an_xid_the_health_check_waits_for_a_reboot(gated, tmp_path):
    node = LoneNode(gated, tmp_path)
    node.slurm_conf = gated.root / "slurm.conf"
    node.configure(auto_resume=True, **BRIEF)
    kmsg = write(node.replace_directory("/dev") / "kmsg", "6,1,1,-;booted\n")
    write(kmsg.with_name("null"), "")

    def check():
        node.run("gate", env={"SLURMD_NODENAME": "n1", "SLURM_CONF": str(node.slurm_conf)})
        return state(gated)

    check()
    kmsg.write_text("4,2,9,-;NVRM: Xid (PCI:0000:2a:00): 119, Timeout waiting for RPC from GSP\n")
    assert (check(), check()) == ("drain", "drain")
    node.reboot()  # The same line is now one of this boot.
    assert (check(), check()) == ("drain", "drain")
    node.reboot()
    kmsg.write_text("6,1,1,-;booted\n")
    assert check() == "idle"


def test_the_deep_checks_end_before_slurm_would_kill_the_health_check(gated, resuming, tmp_path):
    """This Slurm has no HealthCheckTimeout, so only the gate gets the file that sets it."""
    resuming.configure(auto_resume=True, **BRIEF | {"deep_s": 600, "skip": [c for c in BRIEF["skip"] if c != "stress"]})
    conf = write(tmp_path / "slurm.conf", (gated.root / "slurm.conf").read_text() + "HealthCheckTimeout=12\n")
    shutil.copy(gated.root / "gres.conf", tmp_path)
    for name in ("sinfo", "scontrol"):
        script = f'#!/bin/sh\nSLURM_CONF={gated.root}/slurm.conf exec {shutil.which(name)} "$@"\n'
        write(tmp_path / name, script, executable=True)
    break_and_repair(gated, NEEDS_RESET)

    def check():
        process = health_check(gated, "n1", "--json", SLURM_CONF=str(conf), PATH=str(tmp_path))
        return json.loads(process.communicate(timeout=300)[0])["notices"][-1], state(gated)

    notice, after = check()
    assert ("the gate's time limit was reached" in notice, after) == (True, "drain")
    write(conf, conf.read_text().replace("Timeout=12", "Timeout=57"))
    assert "did not pass within the last hour" in check()[0]
    gated.resume()
    break_and_repair(gated, NEEDS_RESET)
    resuming.describe({"sms": 1})  # The stress test is shortened to 15 s, and all else must fit into the other 30.
    assert check()[1] == "idle"
