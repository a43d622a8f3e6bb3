"""What the tests of job records share."""

import json

import pytest

from test.support import marked, output
from tools.cluster import wait_until
from tools.files import write
from tools.tiny_libraries import library

JOB_ID = ["printenv", "SLURM_JOB_ID"]
GPU_JOB = ["--gpuenv=alpha", "--gpus-per-node=1"]
OPENER = """#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** words) {
    void* last = NULL;
    for (int i = 1; i < count; ++i) {
        if (strcmp(words[i], "crash") == 0) raise(SIGSEGV);
        else if (strcmp(words[i], "close") == 0) dlclose(last);
        else if (strcmp(words[i], "why") == 0) puts(dlerror());
        else if (strcmp(words[i], "wait") == 0) puts("waiting"), fflush(stdout), pause();
        else last = dlopen(words[i], RTLD_NOW);
    }
}
"""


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


@pytest.fixture
def opener(cluster, scratch):
    output(cluster.run("cc", write(scratch / "opener.c", OPENER), "-o", scratch / "opener"))
    return scratch / "opener"


@pytest.fixture
def driver(scratch):
    """Named as a real one is."""
    link = library(scratch / "driver/libcuda.so.1")
    link.rename(real := link.with_name("libcuda.so.550.54.15"))
    link.symlink_to(real.name)
    return link
