"""The job whose GPU has failed: what its owner learns, and when it runs again."""

import json
import os

import pytest

from test.gate.health_check import health_check
from test.support import Like, output
from tools.cluster import FREEZER, running_cluster, wait_until
from tools.files import write
from tools.simulated_node import SimulatedNode

NODES = ("e1", "e2")  # Their cgroups are the machine's, so no other cluster may have these names.
HAS_CGROUPS = os.access(FREEZER, os.W_OK)
BAD_GPU = {"0.ecc_uncorrected": 1}


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    epilog = write(tmp_path_factory.mktemp("epilog") / "epilog", '#!/bin/sh\nexec "${SLURM_CONF%/*}/prolog"\n', True)
    with running_cluster(gate=True, settings=f"Epilog={epilog}\n", nodes=NODES, cgroups=HAS_CGROUPS) as cluster:
        cluster.gpus = {name: SimulatedNode(cluster.root / name) for name in NODES}
        yield cluster


def configure(gated, **settings):
    for node in gated.gpus.values():
        node.configure(level="passive", max_drained=1, **settings)


def start(gated, *options, ending="exit 1"):
    """A job that ends once the file is there, and that succeeds when it runs again."""
    flag = gated.home / f"end-{os.urandom(4).hex()}"
    script = f"""
        [ -n "$SLURM_RESTART_COUNT" ] && echo again on $SLURMD_NODENAME && exit
        touch {flag}.$SLURM_ARRAY_TASK_ID
        until [ -e {flag} ]; do sleep 0.1; done
        {ending}"""
    job = gated.submit(script, "--gres=gpu:1", *options)
    wait_until(lambda: list(gated.home.glob(f"{flag.name}.*")), "the script to start")
    return job, flag


def field(gated, job, name):
    return gated.admin("squeue", "-hj", job, "-t", "all", "-O", f"{name}:0").strip()


def explain(gated, job):
    return json.loads(gated.cli("explain", job, "--json").stdout)


def test_from_a_gpu_that_fails_in_mid_job_to_the_jobs_end_on_another_node(gated):
    if not HAS_CGROUPS:
        pytest.skip(f"proctrack/cgroup needs to write to {FREEZER}")
    configure(gated, requeue=True)
    job, flag = start(gated, "--comment=mine")
    assert field(gated, job, "NodeList") == "e1"
    gated.gpus["e1"].describe(BAD_GPU)
    flag.touch()
    wait_until(lambda: field(gated, job, "State") == "PENDING", "the requeue")
    assert field(gated, job, "Comment") == Like("mine gpuenv: e1: GPU 0 ...ecc...requeued.")
    assert gated.drain_reason("e1") == Like("gpuenv: GPU 0 ...")
    report = explain(gated, job)
    assert (report["blame"], report["confirmed"], report["findings"][0]["id"]) == ("gpu", True, "gate-failed")
    result = gated.finish_requeued(job)
    assert (result.state, result.output, field(gated, job, "RestartCnt")) == ("COMPLETED", "again on e2\n", "1")
    assert explain(gated, job)["blame"] == "none"


@pytest.mark.parametrize(
    ("settings", "options", "ending", "state"),
    [
        ({}, [], "exit 1", "FAILED"),
        ({"requeue": True}, ["--no-requeue"], "exit 1", "FAILED"),
        ({"requeue": True}, [], "exit 0", "COMPLETED"),
        ({"requeue": True}, [], "trap 'exit 1' TERM; scancel $SLURM_JOB_ID; sleep 60 & wait", "CANCELLED"),
        ({"requeue": True, "mode": "observe"}, [], "exit 1", "FAILED"),
    ],
    ids=["by default", "no-requeue", "succeeded", "cancelled", "observed"],
)
def test_a_job_that_is_not_requeued_learns_of_its_gpu_from_explain_even_after_the_repair(
    gated, settings, options, ending, state
):
    reports = gated.root / "reports"
    configure(gated, report_dir=reports, **settings)
    gated.configure({"gate": {"report_dir": reports}})
    job, flag = start(gated, "-w", "e1", *options, ending=ending)
    gated.gpus["e1"].describe(BAD_GPU)
    flag.touch()
    assert gated.finish(job).state == state
    gated.resume()
    wait_until(lambda: "e1: GPU 0" in str(explain(gated, job)["checked"]), "explain to know of the fault")
    report = explain(gated, job)
    assert "gate-failed" in [finding["id"] for finding in report["findings"]]
    assert (report["blame"] == "gpu") == (state == "FAILED")


def test_without_a_report_dir_explain_has_it_from_slurm(gated):
    configure(gated)
    gated.configure({})
    job, flag = start(gated, "-w", "e1")
    gated.gpus["e1"].describe(BAD_GPU)
    flag.touch()
    gated.finish(job)
    gated.resume()
    report = explain(gated, job)
    assert (report["blame"], report["confirmed"]) == ("gpu", True)


def test_a_job_of_two_bad_nodes_is_requeued_once(gated):
    configure(gated, requeue=True)
    job, flag = start(gated, "-N2", ending="kill -SEGV $$")
    for node in gated.gpus.values():
        node.describe(BAD_GPU)
    flag.touch()
    wait_until(lambda: field(gated, job, "State") == "PENDING", "the requeue")
    assert (field(gated, job, "RestartCnt"), field(gated, job, "Comment")) == ("1", Like("gpuenv: ...requeued."))


def test_of_an_array_only_the_task_with_the_bad_gpu_is_told_and_requeued(gated):
    configure(gated, requeue=True)
    crash = "echo 'RuntimeError: CUDA error: an illegal memory access was encountered'; exit 1"
    job, flag = start(gated, "-w", "e1", "--array=0-1", ending=crash)
    wait_until(lambda: len(list(gated.home.glob(f"{flag.name}.*"))) == 2, "both tasks")
    gated.gpus["e1"].describe({"1.ecc_uncorrected": 1})  # The last task has the array's own id.
    flag.touch()
    tasks = [f"{job}_0", f"{job}_1"]
    wait_until(lambda: [field(gated, task, "State") for task in tasks] == ["FAILED", "PENDING"], "the requeue")
    assert ["gpuenv" in field(gated, task, "Comment") for task in tasks] == [False, True]
    reports = [explain(gated, task) for task in tasks]
    assert [(report["blame"], report["confirmed"]) for report in reports] == [("program", False), ("gpu", True)]


def test_a_health_check_tells_only_the_job_that_has_the_gpu_and_its_epilog_requeues_it(gated):
    configure(gated, requeue=True)
    (hit, hit_flag), (spared, spared_flag) = (start(gated, "-w", "e1") for _ in range(2))
    gated.gpus["e1"].describe(BAD_GPU)
    assert health_check(gated, "e1").wait() == 1
    assert (field(gated, hit, "Comment"), field(gated, spared, "Comment")) == (
        Like("gpuenv: e1: GPU 0 ...still runs..."),
        "(null)",
    )
    gated.gpus["e1"].describe({})  # As with an Xid, the epilog does not see it again.
    hit_flag.touch()
    spared_flag.touch()
    wait_until(lambda: [field(gated, job, "State") for job in (hit, spared)] == ["PENDING", "FAILED"], "the requeue")


def test_a_job_that_the_prolog_kept_off_is_not_told_that_its_gpu_failed_under_it(gated):
    configure(gated, requeue=True)
    gated.gpus["e1"].describe(BAD_GPU)
    job = gated.submit("true", "-w", "e1", "--gres=gpu:1")
    wait_until(lambda: (field(gated, job, "State"), gated.node_states()["e1"]) == ("PENDING", "drain"), "the requeue")
    assert field(gated, job, "Comment") == Like("...did not cause the fault.")


def test_a_job_is_told_of_a_stray_process_on_its_gpu(gated):
    configure(gated)
    gated.gpus["e1"].describe({"0.process": 4242})
    job, flag = start(
        gated, "-w", "e1", ending="echo 'RuntimeError: CUDA out of memory. Tried to allocate 2 GiB'; exit 1"
    )
    assert field(gated, job, "Comment") == Like("gpuenv: e1: GPU 0 ...process 4242...")
    flag.touch()
    gated.finish(job)
    report = explain(gated, job)
    assert (report["findings"][0]["fix"], str(report["checked"])) == (
        Like("Another process..."),
        Like("...process 4242..."),
    )
    assert (
        output(gated.run("srun", "-w", "e1", "--gres=shard:1", "sh", "-c", "squeue -hj $SLURM_JOB_ID -o %k"))
        == "(null)"
    )
