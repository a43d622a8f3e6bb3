"""`gpuenv explain ID` reports on that job, and takes nothing from another job or from the user's own text."""

import os
import time

import pytest

from test.slurm.outcomes import BUG, OOM, accounting, edit_record, ended_record, forgotten, own_store, ran, report
from test.support import Like, marked

ALPHA = "--gpuenv=alpha"


@pytest.fixture(autouse=True)
def store(cluster, scratch, monkeypatch):
    cluster.configure({"profiles": marked("alpha")})
    return own_store(cluster, scratch, monkeypatch)


def accounted(cluster, job, **fields):
    times = dict.fromkeys(["Submit", "Start", "End"], int(time.time()) - 3600)
    return {"JobID": job, "JobIDRaw": job, "UID": cluster.user.pw_uid, "NodeList": "n1"} | times | fields


@pytest.mark.parametrize("mode", ["truncate", "append"])
@pytest.mark.parametrize("second", [[], [ALPHA]], ids=["no record", "record"])
def test_a_job_is_not_blamed_for_the_next_jobs_errors(cluster, scratch, store, mode, second):
    options = [f"--output={scratch}/result.out", f"--open-mode={mode}"]
    good, bad = ran(cluster, "echo fine", ALPHA, *options), ran(cluster, "exit 3", ALPHA, *options)
    last = ran(cluster, BUG, *second, *options)
    ended_record(store, good)
    for env in [None, forgotten(cluster)] if second else [None]:
        reports = [report(cluster, "explain", job, env=env) for job in (good, bad, last)]
        assert [found["blame"] for found in reports] == ["none", "unknown", "program"]
        assert reports[1]["checked"][-1] == Like(f"...result.out is also the output of job {last}...")
    assert report(cluster, "job", bad)["cause"] == "no-output"


def test_a_file_that_changed_after_the_job_is_read_only_if_its_name_has_the_id(cluster, scratch, store):
    shared, own = (ran(cluster, BUG, ALPHA, f"--output={scratch}/{name}") for name in ("result.out", "%j.out"))
    now = int(time.time())
    for job in (shared, own):
        edit_record(store, job, end={"time": now, "exit_code": 1, "signal": 0})

    def blames(late, env=None):
        for file in scratch.glob("*.out"):
            os.utime(file, (now + late, now + late))
        return [report(cluster, "explain", job, env=env)["blame"] for job in (shared, own)]

    assert blames(30, forgotten(cluster)) == blames(3600) == ["unknown", "program"]
    # slurmctld knows of no other job, so it was an epilog.
    assert blames(30) == ["program", "program"]


def test_a_job_is_not_blamed_for_what_was_in_its_file_before(cluster, scratch):
    options = [f"--output={scratch}/result.out", "--open-mode=append"]
    ran(cluster, BUG, *options)
    waiting = cluster.submit("echo fine", "--hold", *options)
    assert report(cluster, "explain", waiting)["blame"] == "unknown"
    cluster.run("scontrol", "release", waiting)
    cluster.finish(waiting)
    found = report(cluster, "explain", waiting)
    assert (found["blame"], [finding["severity"] for finding in found["findings"]]) == ("none", ["warning"])


def test_a_record_of_an_earlier_job_with_the_same_id_is_not_joined(cluster, scratch, store):
    job = ran(cluster, BUG, ALPHA)
    (scratch / "old.out").write_text("RuntimeError: CUDA out of memory.\n")
    long_ago = int(time.time()) - 90 * 86400
    end = {"time": long_ago + 5, "exit_code": 0, "signal": 0}
    edit_record(store, job, time=long_ago, end=end, output=[f"{scratch}/old.out"])
    found = report(cluster, "explain", job)
    assert (found["blame"], found["profile"]) == ("program", None)
    assert report(cluster, "job", job)["state"] == "COMPLETED"


def test_another_users_job_with_the_same_id_is_not_joined(cluster, store):
    job = ran(cluster, BUG, ALPHA)
    ended_record(store, job)
    others = accounted(cluster, job, State="TIMEOUT", UID=cluster.user.pw_uid + 1, End=int(time.time()))
    found = report(cluster, "explain", job, env=forgotten(cluster, sacct=accounting(others)))
    assert (found["blame"], found["state"], found["state_from"]) == ("program", "FAILED", "record")


def test_a_job_id_belongs_to_the_cluster_that_the_user_talks_to(cluster):
    job = ran(cluster, OOM, ALPHA)
    here = accounted(cluster, job, State="FAILED", WorkDir=str(cluster.home))
    there = accounted(cluster, job, State="TIMEOUT", WorkDir="/absent", Cluster="other")
    both = forgotten(cluster, sacct=accounting(here, there))
    for clusters in ("other", "third,other"):
        found = report(cluster, "explain", job, env=both | {"SLURM_CLUSTERS": clusters})
        assert (found["state"], found["files"], found["profile"]) == ("TIMEOUT", [], None)
    # Its slurm-ID.out is in this directory.
    result = cluster.cli("explain", job, env=both | {"SLURM_CLUSTERS": "third"})
    assert (result.returncode, result.stderr) == (3, Like('...of cluster "third" has no record...'))


@pytest.mark.parametrize("option", ["--job-name", "--comment", "--chdir", "--error"])
def test_a_jobs_own_text_cannot_forge_its_state(cluster, scratch, option):
    job = str(int(ran(cluster, "true")) + 1)
    text = f"{scratch}/x\nJobState=TIMEOUT\nJobId={job} ArrayJobId={job} ArrayTaskId=1 JobState=TIMEOUT\n{job}|TIMEOUT|"
    if option == "--chdir":
        cluster.run("mkdir", text)
    assert ran(cluster, "true", f"{option}={text}") == job
    found = report(cluster, "explain", job)
    assert (found["job"], found["state"], found["blame"]) == (job, "COMPLETED", "none")


def test_a_jobs_name_cannot_forge_a_row_of_accounting(cluster):
    name = "x\n" + "\x1f".join(["7", "7_1", "TIMEOUT", "0"])
    later = forgotten(cluster, sacct=accounting(accounted(cluster, "7", State="COMPLETED", JobName=name)))
    found = report(cluster, "explain", "7", env=later)
    assert (found["job"], found["state"]) == ("7", "COMPLETED")


def test_a_jobs_comment_cannot_pose_as_the_gate(cluster):
    note = "gpuenv: n1: GPU 0 ecc: 2 errors. The GPU failed while this job had it, so check its results."
    found = report(cluster, "explain", ran(cluster, "echo working; exit 1", f"--comment={note}"))
    assert (found["blame"], found["confirmed"]) == ("unknown", False)
