"""Under proctrack/cgroup, one process of a job that waits unkillably drains its node. None may wait for the record."""

import os
from pathlib import Path

import pytest

from test.hung_mount import hung_mount
from test.support import marked, output
from tools.cluster import FREEZER, running_cluster, wait_until

NODES = ("h1", "h2")  # Their cgroups are the machine's, so no other cluster may have these names.
IDLE = dict.fromkeys(NODES, "idle")


@pytest.fixture(scope="module")
def tracked():
    if not os.access(FREEZER, os.W_OK):
        pytest.skip("only root, with the freezer of cgroup v1, can run proctrack/cgroup")
    with running_cluster(settings="UnkillableStepTimeout=5\n", nodes=NODES, cgroups=True) as cluster:
        cluster.configure({"profiles": marked("alpha")})
        yield cluster


def writers(cluster):
    """The directories in /proc of this cluster's slurmstepd processes that have become the user."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            status = (process / "status").read_text()
            is_ours = str(cluster.root) in (process / "maps").read_text()
        except OSError:
            continue
        if is_ours and "Name:\tslurmstepd" in status and f"Uid:\t{cluster.user.pw_uid}\t" in status:
            found.append(process)
    return found


def test_a_home_that_hangs_unkillably_drains_no_node_and_holds_few_processes(tracked, scratch):
    asks = ["python3", "-I", "-c", "import ctypes; ctypes.CDLL('libcudnn.so.1')"]
    with hung_mount(scratch / "home", killable=False) as home:
        env = {"HOME": home}
        assert output(tracked.run("srun", "--gpuenv=alpha", "-N2", "/bin/true", env=env)) == ""
        assert "libcudnn" in tracked.run("srun", "--gpuenv=alpha", "-N2", "--gpus-per-node=1", *asks, env=env).stderr
        array = tracked.submit("#!/bin/sh\ntrue", "--gpuenv=alpha", "--array=1-12", env=env)
        assert tracked.finish(array).state == "COMPLETED"
        assert tracked.put_in_service() == IDLE

        stuck = writers(tracked)
        assert 1 <= len(stuck) <= 4
        for writer in stuck:
            assert "/job_" not in (writer / "cgroup").read_text()
            assert f"Uid:{f'{chr(9)}{tracked.user.pw_uid}' * 4}" in (writer / "status").read_text()
            assert "Permission denied" in tracked.run("cat", writer / "environ").stderr
    wait_until(lambda: not writers(tracked), "the writers to end")
    job = output(tracked.run("srun", "--gpuenv=alpha", "printenv", "SLURM_JOB_ID"))
    assert "alpha" in output(tracked.cli("job", job))
