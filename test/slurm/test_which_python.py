"""doctor, auto and the job's record take the same Python for the job's."""

import json

import pytest

from test.support import output
from tools.tiny_env import TinyEnv


@pytest.mark.parametrize(
    ("activated", "directory", "expected"),
    [
        ("venv", "project", "own"),
        ("base", "project", "project/.venv"),
        ("", "project", "project/.venv"),
        ("", ".", "own"),
    ],
    ids=["an activated one", "the project's before conda's base", "the project's before PATH's", "PATH's"],
)
def test_doctor_auto_and_the_record_agree(cluster, scratch, activated, directory, expected):
    cluster.configure({"profiles": {"p": {}}, "partitions": [{"match": "gpu", "default": "p"}]})
    TinyEnv(scratch / "project/.venv")
    own = TinyEnv(scratch / "own", conda=activated == "base")
    variables = {"PATH": own.variables["PATH"]}
    if activated == "venv":
        variables["VIRTUAL_ENV"] = str(own.prefix)
    if activated == "base":
        variables |= {"CONDA_PREFIX": str(own.prefix), "CONDA_DEFAULT_ENV": "base"}
    python = str(scratch / expected / "bin/python")

    def run(*command):
        return cluster.run("env", "-C", scratch / directory, *command, env=variables)

    job = run("srun", "-p", "gpu", "--gpuenv=auto", "printenv", "SLURM_JOB_ID")
    assert f"({python})" in job.stderr
    assert json.loads(output(cluster.cli("job", output(job), "--json")))["python"]["path"] == python
    assert json.loads(run(cluster.gpuenv, "doctor", "--json").stdout)["python"]["path"] == python


def test_a_python_that_the_command_names_comes_before_the_projects(cluster, scratch):
    cluster.configure({"profiles": {"p": {}}})
    TinyEnv(scratch / ".venv")
    show = "import os; print(os.environ['SLURM_JOB_ID'])"
    job = output(cluster.run("env", "-C", scratch, "srun", "--gpuenv=p", "/usr/bin/python3", "-c", show))
    assert json.loads(output(cluster.cli("job", job, "--json")))["python"]["path"] == "/usr/bin/python3"
