"""A file system or slurmctld that does not answer, and a job that is stopped while it waits."""

import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from test.hung_mount import hung_mount
from test.support import HANG_LIMIT_S, SHOW, Like, assert_refused, marked, modulefile, output
from tools import deps
from tools.cluster import wait_until
from tools.files import write


def side_by_side(cluster, *options):
    """An srun for each list of options, so that they wait for their time limits together. Slurm may queue them."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda own: cluster.run("srun", "-Q", *own, "echo", "started", timeout=60), options))


@pytest.mark.parametrize("killable", [True, False])
def test_a_hung_config_is_named_and_stops_only_the_jobs_that_need_it(cluster, killable):
    cluster.configure({"profiles": marked("alpha")})
    batch = cluster.submit("echo started", "--gpuenv=alpha", "--hold")
    cause = Like(f"...cannot read {cluster.config}: ...not answer in 5 s...")
    with hung_mount(cluster.config.parent, killable):
        cluster.admin("scontrol", "release", batch)
        unnamed, named, opted_out = side_by_side(cluster, ["-N2"], ["--gpuenv=alpha"], ["--gpuenv=none"])
        assert output(unnamed).split() == ["started"] * 2
        assert unnamed.stderr.splitlines().count(cause) == 2
        assert_refused(named)
        assert cause in named.stderr.splitlines()
        assert (output(opted_out), opted_out.stderr) == ("started", "")
        result = cluster.finish(batch)
        assert (result.state, cause in result.output.splitlines(), "started" in result.output) == (
            "FAILED",
            True,
            False,
        )


def test_the_gate_gives_up_on_a_hung_directory_of_drop_ins_and_drains_nothing(host):
    with hung_mount(host.config.parent / "conf.d") as directory:
        result = host.cli("gate", env={"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}, timeout=60)
    assert result.returncode == 0
    assert Like(f"...cannot read {directory}: ...not answer...") in result.stderr.splitlines()


def test_a_part_of_the_profile_that_hangs_is_named(cluster, scratch):
    hung = scratch / "hung"
    parts = {"cuda": hung, "python": hung, "modules": {"init": deps.module_init("lmod"), "use": hung, "load": "tool"}}
    profiles = {part: {part: setting} for part, setting in parts.items()}
    cluster.configure({"modules": {"timeout_s": HANG_LIMIT_S}, "profiles": profiles})
    with hung_mount(hung):
        results = side_by_side(cluster, *([f"--gpuenv={part}", "-w", "n2", "-n2"] for part in parts))
    for part, result in zip(parts, results, strict=True):
        assert_refused(result, f'gpuenv: n2: profile "{part}"', f"the file system of {hung}", "does not answer")


def waits_for_a_file(cluster, job):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "fd/1").readlink() == cluster.home / f"slurm-{job}.out" and "State:\tD" in (
                process / "status"
            ).read_text():
                return True
    return False


def test_cancelling_a_job_that_waits_for_a_hung_file_system_ends_it_at_once(cluster, scratch):
    cluster.configure({"modules": {"timeout_s": 600}, "profiles": {"p": {"cuda": scratch / "hung"}}})
    with hung_mount(scratch / "hung"):
        job = cluster.submit("echo started", "--gpuenv=p")
        wait_until(lambda: waits_for_a_file(cluster, job), "the task to reach the mount")
        cluster.admin("scancel", job)
        wait_until(lambda: set(cluster.node_states().values()) == {"idle"}, "the job to end")


def loading_job(cluster, scratch, seconds):
    """A job whose module is loading, until the file `go` is there."""
    wait = write(
        scratch / "wait", f"#!/bin/sh\ntouch {scratch}/loading\nuntil [ -e {scratch}/go ]; do sleep 0.1; done", True
    )
    modulefile(scratch, "slow", f"exec {wait}", "setenv MARK loaded")
    modules = {"init": deps.module_init("lmod"), "use": scratch, "load": "slow", "timeout_s": seconds}
    cluster.configure({"profiles": {"p": {"modules": modules}}})
    job = cluster.submit("echo $MARK", "--gpuenv=p")
    wait_until((scratch / "loading").exists, "the module to start loading")
    return job


def test_a_job_that_is_suspended_during_a_load_goes_on_when_it_resumes(cluster, scratch):
    limit = HANG_LIMIT_S + 4  # Slurm takes two seconds to stop a job.
    job = loading_job(cluster, scratch, limit)
    cluster.admin("scontrol", "suspend", job)
    time.sleep(limit + 3)
    cluster.admin("scontrol", "resume", job)
    (scratch / "go").touch()
    result = cluster.finish(job)
    assert (result.state, result.output) == ("COMPLETED", "loaded\n")


def test_cancelling_a_job_that_is_stopped_during_a_load_leaves_the_node_idle(cluster, scratch):
    job = loading_job(cluster, scratch, 600)
    cluster.admin("scancel", "--signal=STOP", "--full", job)
    cluster.admin("scancel", job)
    wait_until(lambda: set(cluster.node_states().values()) == {"idle"}, "the job to end")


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
            wait_until(lambda: len(list(scratch.glob("done-*"))) == 2, "the tasks to run")
        finally:
            (scratch / "go").touch()
            slurmctld.send_signal(signal.SIGCONT)
    assert [(scratch / f"mark-{task}").read_text().strip() for task in (0, 1)] == marks
    assert job_queries(cluster) == queries
