"""The gate as Slurm's prolog, and `gpuenv check` in a job, on simulated GPUs."""

import json

import pytest

from test.gate.health_check import health_check
from test.support import HANG_LIMIT_S, Like, output
from tools.cluster import wait_until
from tools.simulated_node import uuid


def check_on_both(gated, *options, env=None):
    script = f'exec gpuenv --config {gated.root}/$SLURMD_NODENAME/gpuenv.json check "$@"'
    return gated.run("srun", "-N2", "-n4", "--gres=gpu:2", "sh", "-c", script, "sh", *options, env=env)


def test_the_prolog_checks_the_jobs_gpus_and_no_others(gated):
    holder = gated.submit("sleep 600", "-w", "n1", "--gres=gpu:1")
    gated.wait_for_running(holder)
    wait_until(lambda: (gated.gpus["n1"].state / "history-v1.json").exists(), "the first prolog")
    gated.gpus["n1"].describe({"0.stuck_one_at": 0.5})
    assert output(gated.run("srun", "-w", "n1", "--gres=gpu:2", "printenv", "CUDA_VISIBLE_DEVICES")) == "1,2"
    assert output(gated.run("srun", "-w", "n1", "echo", "no GPU")) == "no GPU"
    assert gated.gpus["n1"].log("context") == [uuid(1), uuid(2)]


def test_a_fault_drains_the_node_and_a_batch_job_runs_again_on_the_other(gated):
    gated.gpus["n1"].describe({"0.stuck_one_at": 0.5})
    job = gated.submit("echo ran on $SLURMD_NODENAME", "--gres=gpu:1", "--comment=mine")
    wait_until(lambda: gated.node_states()["n1"] == "drain", "n1 to drain")
    fault = f"GPU 0 ({uuid(0)[:12]}) memory: 1 word ...wrong... 0x..."
    assert gated.drain_reason("n1") == Like(f"gpuenv: {fault}")
    assert gated.admin("squeue", "-hj", job, "-o", "%k") == Like(f"mine gpuenv: n1: {fault}")
    result = gated.finish_requeued(job)
    assert (result.state, result.output) == ("COMPLETED", "ran on n2\n")


def test_an_srun_user_is_told_why_the_job_did_not_start(gated):
    gated.gpus["n2"].describe({"0.ecc_uncorrected": 1})
    result = gated.run("srun", "-w", "n2", "--gres=gpu:1", "echo", "started")
    assert result.returncode != 0
    assert result.stdout == ""
    assert "ecc: 1 uncorrected ECC errors" in result.stderr
    assert result.stderr == Like("...node is drained...did not cause...")


def test_observe_lets_the_job_run(gated):
    gated.gpus["n1"].describe({"ecc_uncorrected": 1})
    gated.gpus["n1"].configure(mode="observe")
    assert output(gated.run("srun", "-w", "n1", "--gres=gpu:1", "echo", "started")) == "started"
    gated.wait_for_idle()


def test_the_gate_stops_draining_at_its_share_of_the_cluster(gated):
    for node in gated.gpus.values():
        node.describe({"ecc_uncorrected": 1})
    gated.run("srun", "-w", "n1", "--gres=gpu:1", "true")
    second = gated.run("srun", "-w", "n2", "--gres=gpu:1", "echo", "started")
    assert output(second) == "started"
    assert "The job still runs on this node" in second.stderr
    gated.gpus["n2"].configure(max_drained=1)
    gated.run("srun", "-w", "n2", "--gres=gpu:1", "true")
    assert gated.drain_reason("n2").startswith("gpuenv: GPU 0")


def test_a_shard_gets_passive_checks_only(gated):
    output(gated.run("srun", "-w", "n1", "--gres=shard:1", "true"))
    assert gated.gpus["n1"].log("context") == []
    assert uuid(0) in (gated.gpus["n1"].state / "history-v1.json").read_text()


def test_nothing_that_the_user_exports_reaches_the_gate(gated, tmp_path):
    variables = {"GPUENV_CONFIG": "/absent", "CUDA_VISIBLE_DEVICES": "9", "SLURM_JOB_GPUS": "9", "SLURMD_NODENAME": "x"}
    comment = f"--comment=$(touch {tmp_path}/ran)\n"
    output(gated.run("srun", "-w", "n1", "--gres=gpu:1", comment, "true", env=variables))
    assert not (tmp_path / "ran").exists()
    assert gated.gpus["n1"].log("context") == [uuid(0)]


def test_an_idle_node_has_every_gpu_checked_and_a_missing_one_drains_it(gated):
    gated.gpus["n1"].describe({"gpus": 3})
    assert health_check(gated, "n1").wait() == 1
    assert gated.drain_reason("n1") == Like("gpuenv: GPU 3 is missing...expects 4 ...found 3")
    assert gated.gpus["n1"].log("context") == [uuid(0), uuid(1), uuid(2)]


def test_a_deep_check_of_an_idle_node_gives_way_to_a_job_and_a_busy_node_gets_passive_checks(gated):
    gated.gpus["n1"].describe({"sms": 1})
    deep = health_check(gated, "n1", "--level", "deep", "--duration", "600", "--json")
    assert "stress" in deep.stderr.readline()
    gated.wait_for_running(gated.submit("sleep 600", "-w", "n1", "--gres=gpu:1"))
    checks = json.loads(deep.communicate(timeout=60)[0])["checks"]
    assert {item["message"] for item in checks if item["id"] == "stress"} == {"a job needs the GPUs"}
    assert "the node is not idle" in health_check(gated, "n1").communicate()[0]


def test_check_runs_once_on_each_node_with_an_all_reduce_across_them(gated):
    text = output(check_on_both(gated, "--verbose"))
    for node in ("n1", "n2"):  # Each has its own copy of NCCL, so their lines differ.
        assert text.splitlines().count(Like(f"...passed   nccl-nodes        {node}: ...correct over 4 ranks...")) == 1
    assert text.count("passed   driver            n[1-2]") == 1


@pytest.mark.parametrize("trouble", [{"ncclCommInitRank": "hang"}, {"ncclCommInitRank": 2}])
def test_check_names_a_rank_that_fails_or_never_arrives_and_drains_nothing(gated, trouble):
    gated.gpus["n2"].describe(trouble)
    result = check_on_both(gated, "--timeout", str(HANG_LIMIT_S))
    assert result.returncode == 1
    assert Like("...n1: ...with n2 failed...third node...") in result.stdout.splitlines()
    gated.wait_for_idle()


def test_the_all_reduce_across_nodes_is_skipped_without_nccl_or_when_turned_off(gated):
    result = check_on_both(gated, env={"GPUENV_NCCL": "/absent"})
    assert (result.returncode, result.stdout.count("skipped  nccl-nodes        n[1-2]")) == (3, 1)
    for node in gated.gpus.values():
        node.configure(skip="nccl-nodes")
    assert output(check_on_both(gated, "--verbose")).count("skipped  nccl-nodes        it is listed in gate.skip") == 2
