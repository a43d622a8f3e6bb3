"""Load and cancellation leave nothing behind."""

import signal
import subprocess
from pathlib import Path

import pytest

from test.support import modulefile, processes_mentioning
from tools import deps
from tools.cluster import wait_until
from tools.files import write

pytestmark = pytest.mark.alone  # Every test's jobs have the same user, and the same /tmp.


def files_of_user(cluster):
    places = [Path("/tmp").iterdir(), Path("/dev/shm").iterdir(), (cluster.root / "spool").rglob("*")]
    found = set()
    for path in (path for place in places for path in place):
        try:
            if path.lstat().st_uid == cluster.user.pw_uid and not path.name.startswith("cred_state"):
                found.add(path)
        except FileNotFoundError:
            continue
    return found


@pytest.fixture(autouse=True)
def nothing_is_left(cluster, scratch):
    before = files_of_user(cluster)
    yield
    cluster.wait_for_idle()
    for text in (str(cluster.gpuenv), str(scratch)):
        wait_until(lambda text=text: not processes_mentioning(text), f"the processes that mention {text} to end")
    wait_until(lambda: files_of_user(cluster) <= before, "the job's files to go")


def configure(cluster, scratch, *lines):
    modulefile(scratch, "tool", *lines)
    modules = {"init": deps.module_init("lmod"), "use": scratch, "load": "tool", "timeout_s": 600}
    cluster.configure({"profiles": {"p": {"modules": modules}}})


def test_fifty_overlapping_steps_each_get_the_profile(cluster, scratch):
    configure(cluster, scratch, "setenv TOOL $env(STEP)")
    script = "for i in $(seq 50); do STEP=$i srun --overlap --gpuenv=p -N2 printenv TOOL & done; wait"
    result = cluster.run("salloc", "-Q", "-N2", "sh", "-c", script, timeout=300)
    assert sorted(map(int, result.stdout.split())) == sorted([*range(1, 51)] * 2), result.stderr


@pytest.mark.parametrize("how", ["scancel a batch job", "scancel a step", "interrupt srun"])
def test_cancelling_during_a_module_load_ends_it_without_waiting_for_the_deadline(cluster, scratch, how):
    hang = write(
        scratch / "hang", f"#!/bin/sh\ntrap '' TERM\ntouch {scratch}/loading\nwhile :; do sleep 1; done\n", True
    )
    configure(cluster, scratch, f"exec {hang}")
    command = f"touch {scratch}/started"
    client = ["sbatch", "--wrap", command] if "batch" in how else ["srun", "-n4", "sh", "-c", command]
    process = subprocess.Popen([client[0], "--gpuenv=p", *client[1:]], stdout=subprocess.DEVNULL, **cluster.as_user())
    wait_until((scratch / "loading").exists, "the module to start loading")
    if how == "interrupt srun":
        process.send_signal(signal.SIGTERM)
    else:
        job = cluster.admin("squeue", "-ho", "%A").strip()
        cluster.admin("scancel", job if "batch" in how else f"{job}.0")
    process.wait(60)
    cluster.wait_for_idle()
    assert not (scratch / "started").exists()
