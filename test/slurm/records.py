"""What the tests of job records share."""

import json

import pytest

from test.support import marked, output
from tools.cluster import wait_until

JOB_ID = ["printenv", "SLURM_JOB_ID"]


@pytest.fixture(autouse=True)
def store(cluster, scratch, monkeypatch):
    """Each test has records of its own."""
    cluster.configure({"profiles": marked("alpha", "beta"), "partitions": [{"match": "gpu", "default": "alpha"}]})
    monkeypatch.setitem(cluster.environment, "HOME", str(scratch))
    monkeypatch.setitem(cluster.environment, "XDG_STATE_HOME", str(scratch / "state"))
    return scratch / "state/gpuenv/jobs"


def record(cluster, job):
    return json.loads(output(cluster.cli("job", job, "--json")))


def listed(cluster):
    return [job["job"] for job in json.loads(output(cluster.cli("job", "--all", "--json")))["jobs"]]


def running(cluster, *options, script="sleep infinity"):
    job = cluster.submit(script, *options)
    wait_until(lambda: cluster.cli("job", job).returncode == 0, f"the record of job {job}")
    return job


def edit(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
