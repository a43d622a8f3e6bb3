"""`gpuenv explain` on real torch, and on the kills that Slurm takes a while to make."""

import json

import pytest

from tools import deps
from tools.cluster import wait_until
from tools.files import write

pytestmark = pytest.mark.wheels

TRAIN = """
import os, signal, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2))
for step in range(1, 6):
    batch = torch.ones(4, 8)
    if step == 4 and dist.get_rank() == 3:
        exec(sys.argv[1])
    loss = model(batch).sum()
    loss.backward()
    if dist.get_rank() == 0:
        print(f"step {step} loss {loss.item():.3f}", flush=True)
"""
LAUNCH = (
    "export GLOO_SOCKET_IFNAME=lo MASTER_ADDR=127.0.0.1 MASTER_PORT=29517 WORLD_SIZE=4\n"
    "srun --label sh -c 'RANK=$SLURM_PROCID exec \"$@\"' sh {python} {program} '{fault}'"
)
FAULTS = {
    "wrong-shape": ("batch = torch.ones(4, 9)", "program", "wrong-tensor"),
    "out-of-memory": ("torch.empty(2**45)", "resources", "host-memory"),
    "no-gpu": ("batch.cuda()", "environment", "no-gpu-seen"),
    "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "unknown", "killed"),
}


def first_finding(cluster, job):
    cluster.finish(job)
    return json.loads(cluster.cli("explain", job, "--json").stdout)["findings"][0]


@pytest.mark.parametrize("fault", FAULTS)
def test_one_rank_of_four_fails_and_the_others_are_its_victims(cluster, scratch, fault):
    code, blame, problem = FAULTS[fault]
    python = deps.dependency("torch-2.5") / "bin/python"
    job = cluster.submit(
        LAUNCH.format(python=python, program=write(scratch / "train.py", TRAIN), fault=code),
        "-N2",
        "--ntasks-per-node=2",
    )
    cause = first_finding(cluster, job)
    assert "Connection" in cluster.finish(job).output
    assert [cause[key] for key in ("blame", "id", "rank", "node")] == [blame, problem, 3, "n2"]


def test_doctor_confirms_that_one_nccl_wheel_has_overwritten_another(cluster):
    python = deps.dependency("torch-2.4-broken") / "bin/python"
    cause = first_finding(cluster, cluster.submit(f"srun {python} -c 'import torch'", "--gpuenv=cu122"))
    assert (cause["id"], cause["confirmed"]) == ("missing-symbol", True)
    assert "--force-reinstall --no-deps nvidia-nccl-cu12==" in cause["fix"]


def test_the_time_limit(cluster):
    cause = first_finding(cluster, cluster.submit("echo step 1 loss 2.5; srun sleep 600", "--time=1"))
    assert (cause["id"], cause["confirmed"], cause["file"] is not None) == ("time-limit", True, True)


def test_a_node_that_goes_down(cluster):
    job = cluster.submit("srun sh -c 'echo step 1 loss 2.5; sleep 600'", "-N2", "--no-requeue")
    log = cluster.home / f"slurm-{job}.out"
    wait_until(lambda: log.exists() and log.read_text().count("loss") == 2, "the step to start")
    cluster.admin("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    cause = first_finding(cluster, job)
    cluster.admin("scontrol", "update", "NodeName=n2", "State=RESUME")
    assert (cause["id"], cause["confirmed"]) == ("node-failure", True)
