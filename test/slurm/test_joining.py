"""A step that joins a running job from outside gets that job's profile."""

import json
import os

import pytest

from test.slurm.records import edit, record, running, store  # noqa: F401
from test.support import SHOW, marked, output
from tools.files import write

PROJECT = {"extends": "alpha", "env": {"set": {"TOKENIZER": "bert-base", "DB_PASS": "hunter2"}}}


def join(cluster, job, *command):
    return cluster.run("srun", "--overlap", f"--jobid={job}", *command)


@pytest.fixture
def idle_job(cluster):
    """Makes a job that has a record, and no step on any node."""

    def start(profile):
        granted = cluster.run("salloc", "--no-shell", "-p", "gpu").stderr
        job = granted.split("Granted job allocation ")[1].split()[0]
        inside = {"SLURM_JOB_ID": job, "SLURM_JOB_NODELIST": "n1", "SLURM_JOB_PARTITION": "gpu"}
        inside["SLURM_CLUSTER_NAME"] = "gpuenv"
        cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "default": profile}]})
        output(cluster.run("srun", "true", env=inside))
        cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "default": "alpha"}]})
        return job

    return start


def test_a_step_that_joins_a_job_gets_that_jobs_profile_as_it_was(cluster, scratch):
    file = write(scratch / "env.json", '{"extends": "alpha", "env": {"set": {"MARK": "project"}}}')
    named, own, default = (
        running(cluster, "-p", "gpu", *more) for more in [["--gpuenv=beta"], [f"--gpuenv={file}"], []]
    )
    file.unlink()
    cluster.configure({"profiles": marked("gamma"), "partitions": [{"match": "gpu", "default": "gamma"}]})

    def joined(*options, env=None):
        return output(cluster.run("srun", "--overlap", *options, *SHOW, env=env))

    assert joined(f"--jobid={named}") == joined(env={"SLURM_JOB_ID": named}) == "beta"
    assert (joined("--jobid", own), joined(f"--jobid={default}")) == ("project", "alpha")
    assert joined(f"--jobid={named}", "--gpuenv=gamma") == "gamma"
    assert joined(f"--jobid={named}", env={"GPUENV": "gamma"}) == "beta"
    assert joined("--gpuenv=gamma", "srun", "--overlap", f"--jobid={named}") == "beta"
    assert output(cluster.run("srun", *SHOW, f"--jobid={named}")) == "none"
    assert record(cluster, named)["profile"] == "beta"


def test_it_takes_a_projects_values_from_the_node(cluster, scratch):
    file = write(scratch / "env.json", json.dumps(PROJECT))
    job = running(cluster, f"--gpuenv={file}")
    file.unlink()
    result = join(cluster, job, "printenv", "TOKENIZER", "DB_PASS", "MARK")
    assert (result.stdout.split(), result.stderr) == (["bert-base", "hunter2", "alpha"], "")


def test_it_names_the_values_that_are_on_no_node(cluster, scratch):
    file = write(scratch / "env.json", json.dumps(PROJECT))
    outside = "env -i PATH=$PATH SLURM_CONF=$SLURM_CONF XDG_STATE_HOME=$XDG_STATE_HOME"
    script = f"srun true; {outside} srun --jobid=$SLURM_JOB_ID env"
    result = cluster.run("salloc", "-Q", f"--gpuenv={file}", "sh", "-c", script)
    assert ("MARK=alpha" in output(result).split(), "hunter2" in result.stdout) == (True, False)
    assert all(word in result.stderr for word in ("TOKENIZER", "DB_PASS", "missing"))


def test_a_running_job_whose_record_is_gone_still_gives_its_profile(cluster, store):
    job = running(cluster, "-p", "gpu", "--gpuenv=beta")
    (store / f"{job}@gpuenv.json").unlink()
    assert output(join(cluster, job, *SHOW)) == "beta"


def test_the_record_of_an_earlier_job_with_the_same_id_is_not_used(cluster, store, idle_job):
    job = idle_job("beta")
    assert output(join(cluster, job, *SHOW)) == "beta"
    file = store / f"{job}@gpuenv.json"
    edit(file, time=json.loads(file.read_text())["time"] - 3600)
    assert output(join(cluster, job, *SHOW)) == "alpha"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file to another user")
def test_a_record_of_another_owner_is_not_used(cluster, store, idle_job):
    job = idle_job("beta")
    file = store / f"{job}@gpuenv.json"
    file.chmod(0o644)
    os.chown(file, 65534, 65534)
    assert output(join(cluster, job, *SHOW)) == "alpha"
