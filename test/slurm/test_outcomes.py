"""How a job ended, in `gpuenv job`; `last`; and an array's tasks by their causes."""

import os
import re
import shutil
import signal
import time

import pytest

from test.hung_mount import hung_mount
from test.slurm.outcomes import (
    BUG,
    OOM,
    accounting,
    edit_record,
    ended_record,
    forgotten,
    own_store,
    ran,
    report,
    with_commands,
)
from test.support import Like, marked, output
from tools.cluster import wait_until
from tools.files import write

ALPHA = "--gpuenv=alpha"


@pytest.fixture(autouse=True)
def store(cluster, scratch, monkeypatch):
    cluster.configure({"profiles": marked("alpha", "beta")})
    return own_store(cluster, scratch, monkeypatch)


def table(cluster, env=None):
    header, *rows = (re.split(r"  +", line) for line in output(cluster.cli("job", env=env)).splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows if len(row) > 1}


def ending(job):
    return job["state"], job["exit_code"], job["signal"], job["cause"]


def cancelled(cluster, scratch):
    job = cluster.submit(f"touch {scratch}/started; exec sleep infinity", ALPHA)
    wait_until((scratch / "started").exists, "the script to start")
    cluster.run("scancel", job)
    cluster.finish(job)
    return job


def test_each_job_has_its_state_exit_code_time_and_cause(cluster, scratch):
    good, bad, stopped = ran(cluster, "sleep 2", ALPHA), ran(cluster, OOM, ALPHA), cancelled(cluster, scratch)
    expected = {
        stopped: ("CANCELLED", None, 15, "cancelled"),
        bad: ("FAILED", 1, None, "gpu-memory"),
        good: ("COMPLETED", 0, None, None),
    }
    assert {job["job"]: ending(job) for job in report(cluster, "job")["jobs"]} == expected
    assert {job: ending(report(cluster, "job", job)) for job in expected} == expected
    assert report(cluster, "job", good)["seconds"] >= 2
    assert [table(cluster)[bad][name] for name in ("STATE", "EXIT", "CAUSE")] == ["FAILED", "1", "gpu-memory"]
    assert re.search(r"state +FAILED\nexit +1\ntime +\d+:\d\d\ncause +gpu-memory", output(cluster.cli("job", bad)))


def test_the_list_asks_slurm_once_and_has_one_row_for_an_array(cluster, scratch):
    array = ran(cluster, f"[ $SLURM_ARRAY_TASK_ID = 2 ] || {BUG}", ALPHA, "--array=1-3")
    jobs = [ran(cluster, "exit 2", ALPHA) for _ in range(2)]
    names = ("squeue", "sacct", "scontrol", "sinfo")
    counting = {name: f'echo {name} >>{scratch}/calls; exec {shutil.which(name)} "$@"' for name in names}
    rows = table(cluster, with_commands(cluster, **counting))
    assert list(rows) == [*reversed(jobs), array]
    assert (rows[array]["STATE"], rows[array]["CAUSE"]) == ("1 COMPLETED, 2 FAILED", "python-exception")
    assert (scratch / "calls").read_text().split() == ["squeue", "sacct"]
    tasks = {job["array_task"]: job["state"] for job in report(cluster, "job")["jobs"] if job["array_job"]}
    assert tasks == {"1": "FAILED", "2": "COMPLETED", "3": "FAILED"}
    assert report(cluster, "job", array)["states"] == {"COMPLETED": 1, "FAILED": 2}


def test_a_job_that_slurm_has_forgotten_has_its_state_from_its_record_and_its_log(cluster, scratch, store):
    bad, stopped, lost = ran(cluster, OOM, ALPHA), cancelled(cluster, scratch), ran(cluster, "true", ALPHA)
    edit_record(store, bad, end={"time": edit_record(store, bad)["time"] + 75, "exit_code": 1, "signal": 0})
    ended_record(store, stopped)
    edit_record(store, lost, end={"time": 0, "exit_code": 0, "signal": 0})
    later = forgotten(cluster)
    assert {job["job"]: ending(job) for job in report(cluster, "job", env=later)["jobs"]} == {
        lost: (None, None, None, None),
        stopped: ("CANCELLED", None, 15, "cancelled"),
        bad: ("FAILED", 1, None, "gpu-memory"),
    }
    explained = report(cluster, "explain", bad, env=later)
    assert [explained[key] for key in ("state", "state_from", "seconds")] == ["FAILED", "record", 75]


def test_a_state_that_comes_from_the_log_confirms_nothing(cluster):
    job = ran(cluster, 'echo "*** JOB $SLURM_JOB_ID ON n1 CANCELLED AT noon DUE TO TIME LIMIT ***"; exit 1', ALPHA)
    explained = report(cluster, "explain", job, env=forgotten(cluster))
    assert (explained["state"], explained["blame"], explained["confirmed"]) == ("TIMEOUT", "resources", False)


def test_the_list_comes_when_slurmctld_does_not_answer(cluster, store):
    job = ran(cluster, OOM, ALPHA)
    ended_record(store, job)
    slurmctld = cluster.daemons[1]
    slurmctld.send_signal(signal.SIGSTOP)
    try:
        listed = output(cluster.cli("job"))
    finally:
        slurmctld.send_signal(signal.SIGCONT)
    assert listed == Like(f"...{job}...FAILED...gpu-memory...slurmctld did not answer...")


def test_the_list_comes_when_a_log_hangs(cluster, scratch, store):
    job = ran(cluster, OOM, ALPHA)
    with hung_mount(scratch / "logs") as directory:
        edit_record(store, job, output=[f"{directory}/out"])
        assert ending(report(cluster, "job")["jobs"][0]) == ("FAILED", 1, None, None)


def test_last_is_the_job_that_was_submitted_last(cluster):
    first = ran(cluster, "true", ALPHA)
    held = cluster.submit("true", ALPHA, "--hold")
    assert cluster.cli("job", "last").stderr == Like(f"...{held}, is pending...")
    waiting = report(cluster, "explain", "last")
    assert (waiting["job"], waiting["state"], waiting["findings"][0]["fix"]) == (held, "PENDING", Like("Wait..."))

    bare = ran(cluster, BUG)
    assert cluster.cli("job", "last").stderr == Like(f"...{bare}, has no record...")
    assert cluster.cli("explain", "last").stdout == Like(f"Job {bare}, ...[program]...")

    latest = ran(cluster, "true", "--gpuenv=beta")
    cluster.run("scontrol", "release", held)
    cluster.finish(held)
    assert (
        report(cluster, "job", "last")["job"] == report(cluster, "job", "last", env=forgotten(cluster))["job"] == latest
    )
    assert report(cluster, "job", first, "last")["second"] == report(cluster, "job", "last", first)["first"] == latest

    write(cluster.home / "last", "RuntimeError: CUDA out of memory.\n")
    assert [report(cluster, "explain", word)["blame"] for word in ("last", "./last")] == ["none", "resources"]


def test_accounting_knows_a_later_job_than_the_records_do(cluster):
    recorded = ran(cluster, "true", ALPHA)
    job, now = str(int(recorded) + 1), int(time.time())
    row = {"JobID": job, "JobIDRaw": job, "State": "TIMEOUT", "UID": cluster.user.pw_uid, "NodeList": "n1"}
    later = forgotten(cluster, sacct=accounting(row | {"Submit": now, "Start": now, "End": now}))
    explained = report(cluster, "explain", "last", env=later)
    assert (explained["job"], explained["findings"][0]["id"], explained["confirmed"]) == (job, "time-limit", True)


def test_an_arrays_tasks_are_grouped_by_cause(cluster):
    script = f"case $SLURM_ARRAY_TASK_ID in 1) ;; 3) {OOM} ;; *) {BUG} ;; esac"
    array = cluster.submit(script, "--array=1-5,10-900", "--hold")
    cluster.run("scontrol", "release", f"{array}_[1-5]")
    wait_until(lambda: len(cluster.admin("squeue", "-hrj", array, "-t", "CD,F", "-o", "%i").split()) == 5, "five tasks")
    explained = report(cluster, "explain", array)
    assert (explained["job"], explained["blame"]) == (f"{array}_2", "program")
    assert explained["array"]["states"] == {"COMPLETED": 1, "FAILED": 4, "PENDING": 891}
    assert [(cause["id"], cause["count"], cause["tasks"]) for cause in explained["array"]["causes"]] == [
        ("python-exception", 3, "2,4-5"),
        ("gpu-memory", 1, "3"),
    ]
    assert cluster.cli("explain", "last").stdout == Like(f"Array {array}: ...3 tasks...2,4-5...1 task...{array}_3...")
    assert report(cluster, "explain", f"{array}_3")["array"] is None
    assert report(cluster, "explain", f"{array}_77")["state"] == "PENDING"
    os.truncate(cluster.home / f"slurm-{array}_5.out", 1 << 30)
    assert report(cluster, "explain", array)["array"]["not_read"] == "5"


def test_a_task_whose_record_has_made_room_keeps_its_outcome(cluster):
    """Tasks 0, 32 and 64 take turns at one file."""
    array = ran(cluster, f"case $SLURM_ARRAY_TASK_ID in 0) {OOM} ;; 32) {BUG} ;; esac", ALPHA, "--array=0,32,64%1")
    later = forgotten(cluster)
    wait_until(lambda: table(cluster, later)[array]["STATE"] == "1 COMPLETED, 2 FAILED", "the tasks' ends")
    assert ending(report(cluster, "job", f"{array}_32", env=later)) == ("FAILED", 1, None, "python-exception")
    explained = report(cluster, "explain", array, env=later)
    assert (explained["job"], explained["profile"]) == (f"{array}_0", "alpha")
    assert [(cause["id"], cause["tasks"]) for cause in explained["array"]["causes"]] == [
        ("gpu-memory", "0"),
        ("python-exception", "32"),
    ]
