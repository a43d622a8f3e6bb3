"""A file system or slurmctld that does not answer, and a job that is stopped while it waits."""

import re
import signal
import subprocess
import time

import pytest

from test.hung_mount import hung_mount
from test.support import SHOW, assert_refused, marked, modulefile, output
from tools import deps
from tools.cluster import wait_until
from tools.files import write


@pytest.mark.parametrize("killable", [True, False])
def test_a_hung_config_is_named_and_stops_only_the_jobs_that_need_it(cluster, killable):
    cluster.configure({"profiles": marked("alpha")})
    named = cluster.submit("echo started", "--gpuenv=alpha", "--hold")
    cause = f"cannot read {cluster.config}: its file system did not answer in 5 s"
    with hung_mount(cluster.config.parent, killable):
        cluster.admin("scontrol", "release", named)
        unnamed = cluster.run("srun", "-N2", "echo", "started", timeout=60)
        assert output(unnamed).split() == ["started"] * 2
        assert unnamed.stderr.count(cause) == 2
        assert_refused(cluster.run("srun", "--gpuenv=alpha", "echo", "started", timeout=60), cause)
        opted_out = cluster.run("srun", "--gpuenv=none", "echo", "started", timeout=60)
        assert (output(opted_out), opted_out.stderr) == ("started", "")
        result = cluster.finish(named)
        assert (result.state, cause in result.output, "started" in result.output) == ("FAILED", True, False)


def test_the_gate_gives_up_on_a_hung_directory_of_drop_ins_and_drains_nothing(host):
    with hung_mount(host.config.parent / "conf.d") as directory:
        result = host.cli("gate", env={"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}, timeout=60)
    assert result.returncode == 0
    assert f"cannot read {directory}: its file system did not answer" in result.stderr


@pytest.mark.parametrize("part", ["cuda", "python", "modules"])
def test_a_part_of_the_profile_that_hangs_is_named(cluster, scratch, part):
    hung = scratch / "hung"
    modules = {"init": deps.module_init("lmod"), "use": hung, "load": "tool"}
    profile = {part: modules if part == "modules" else hung}
    cluster.configure({"modules": {"timeout_s": 2}, "profiles": {"p": profile}})
    with hung_mount(hung):
        result = cluster.run("srun", "--gpuenv=p", "-w", "n2", "-n2", "echo", "started", timeout=50)
    assert_refused(result, 'gpuenv: n2: profile "p"', f"the file system of {hung}", "does not answer")


def test_cancelling_a_job_that_waits_for_a_hung_file_system_ends_it_at_once(cluster, scratch):
    cluster.configure({"modules": {"timeout_s": 600}, "profiles": {"p": {"cuda": scratch / "hung"}}})
    with hung_mount(scratch / "hung"):
        job = cluster.submit("echo started", "--gpuenv=p")
        cluster.wait_for_running(job)
        time.sleep(1)  # For the task to reach the mount.
        cluster.admin("scancel", job)
        wait_until(lambda: set(cluster.node_states().values()) == {"idle"}, "the job to end", 30)


@pytest.fixture
def loading_job(cluster, scratch):
    """A job whose module is loading, until the file `go` is there."""
    wait = write(
        scratch / "wait", f"#!/bin/sh\ntouch {scratch}/loading\nuntil [ -e {scratch}/go ]; do sleep 0.1; done", True
    )
    modulefile(scratch, "slow", f"exec {wait}", "setenv MARK loaded")
    modules = {"init": deps.module_init("lmod"), "use": scratch, "load": "slow", "timeout_s": 6}
    cluster.configure({"profiles": {"p": {"modules": modules}}})
    job = cluster.submit("echo $MARK", "--gpuenv=p")
    wait_until((scratch / "loading").exists, "the module to start loading")
    return job


def test_a_job_that_is_suspended_during_a_load_goes_on_when_it_resumes(cluster, scratch, loading_job):
    cluster.admin("scontrol", "suspend", loading_job)
    time.sleep(9)  # Past the module's time limit.
    cluster.admin("scontrol", "resume", loading_job)
    (scratch / "go").touch()
    result = cluster.finish(loading_job)
    assert (result.state, result.output) == ("COMPLETED", "loaded\n")


def test_cancelling_a_job_that_is_stopped_during_a_load_leaves_the_node_idle(cluster, loading_job):
    cluster.admin("scancel", "--signal=STOP", "--full", loading_job)
    cluster.admin("scancel", loading_job)
    wait_until(lambda: set(cluster.node_states().values()) == {"idle"}, "the job to end", 30)


def job_queries(cluster):
    return sum(map(int, re.findall(r"REQUEST_JOB_INFO\w* .*?count:(\d+)", cluster.admin("sdiag"))))


@pytest.mark.parametrize(
    ("components", "marks"),
    [
        ([["-N2", "-p", "closed,plain"]], ["none", "none"]),
        ([["-N2", "-p", "closed,gpu"]], ["alpha", "alpha"]),
        ([["-p", "closed,first"], ["-p", "second"]], ["beta", "none"]),
    ],
)
def test_a_step_gets_its_partitions_rules_while_slurmctld_is_stopped(cluster, scratch, components, marks):
    rules = [{"match": "gpu", "default": "alpha"}, {"match": ["first", "closed"], "default": "beta"}]
    cluster.configure({"profiles": marked("alpha", "beta"), "partitions": rules})
    # srun's own prolog runs when the step has been granted, and before any task starts.
    pause = write(
        scratch / "pause", f"#!/bin/sh\ntouch {scratch}/granted\nuntil [ -e {scratch}/go ]; do sleep 0.1; done", True
    )
    task = ["sh", "-c", f"({SHOW[-1]}) >{scratch}/mark-$SLURM_PROCID; touch {scratch}/done-$SLURM_PROCID"]
    command = ["srun", f"--prolog={pause}", *[word for options in components for word in (":", *options, *task)][1:]]
    queries = job_queries(cluster)
    slurmctld = cluster.daemons[1]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **cluster.as_user()):
        try:
            wait_until((scratch / "granted").exists, "the step to be granted")
            slurmctld.send_signal(signal.SIGSTOP)
            (scratch / "go").touch()
            wait_until(lambda: len(list(scratch.glob("done-*"))) == 2, "the tasks to run", 20)
        finally:
            (scratch / "go").touch()
            slurmctld.send_signal(signal.SIGCONT)
    assert [(scratch / f"mark-{task}").read_text().strip() for task in (0, 1)] == marks
    assert job_queries(cluster) == queries
