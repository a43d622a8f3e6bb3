"""Sites whose Slurm is set up differently: configless, in a federation, with several clusters or with cloud nodes."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from test.support import Like, marked, output
from tools.cluster import running_cluster
from tools.files import write
from tools.simulated_node import SimulatedNode


@pytest.fixture(scope="module")
def site():
    with running_cluster(["gpu", "other"], settings="SlurmctldParameters=enable_configless\n") as cluster:
        cluster.configure({"profiles": marked("p")})
        yield cluster


@pytest.fixture
def login(site, with_directories):
    """Runs a command on a login node that has no slurm.conf."""
    if Path("/etc/slurm/slurm.conf").exists():
        pytest.skip("this machine has a slurm.conf of its own, which Slurm would prefer")
    # Until it has the config, a command knows only MUNGE's usual socket.
    usual = site.root / "run/munge/munge.socket.2"
    usual.parent.mkdir(parents=True, exist_ok=True)
    if not usual.exists():
        usual.symlink_to(site.root / "munge.sock")
    as_itself = ["/usr/bin/unshare", f"--map-user={site.user.pw_uid}", f"--map-group={site.user.pw_gid}"]

    def run(*command, directories=()):
        options = site.as_user({"SLURM_CONF_SERVER": site.controller, "GPUENV_CONFIG": site.config})
        del options["env"]["SLURM_CONF"]
        start = with_directories({"/run": site.root / "run", **dict(directories)})
        return subprocess.run([*start, *as_itself, *command], capture_output=True, text=True, timeout=120, **options)

    return run


@pytest.fixture(scope="module")
def federation(site):
    """A PATH whose sinfo also lists a sibling's node, as it does under fed_display. A real one needs slurmdbd."""
    script = f"""#!/bin/sh
        case "$*" in *--local* | *--nodes=*) exec {shutil.which("sinfo")} "$@" ;; esac
        {shutil.which("sinfo")} "$@" | sed '/^n/{{p; s/^[^|]*/sibling1/; s/idle/drained/; s/none$/gpuenv: bad/}}'"""
    return f"{write(site.root / 'federation/sinfo', script, executable=True).parent}:/usr/bin:/bin"


def nodes_in(result):
    return [node["node"] for node in json.loads(output(result))["nodes"]]


def test_the_readers_work_on_a_configless_login_node(site, login):
    job = site.submit("echo 'CUDA error: out of memory'; exit 1", "--output=elsewhere.log")
    site.finish(job)
    assert nodes_in(login("gpuenv", "fleet", "--json")) == ["n1", "n2"]
    assert "elsewhere.log:1" in login("gpuenv", "explain", job).stdout
    assert 'did you mean "other"' in login("gpuenv", "suggest", "torch", "-p", "otehr").stderr
    said = login("gpuenv", "validate", "--node").stderr
    assert ("this machine is configless" in said, "set SLURM_CONF" in said) == (True, False)


def test_a_profile_is_refused_at_submission_on_a_configless_login_node(site, login):
    config = {"profiles": marked("p"), "partitions": [{"match": "gpu", "allow": []}]}
    etc = write(site.root / "login/gpuenv/gpuenv.json", json.dumps(config)).parent.parent
    assert login("gpuenv", "admit", "-p", "gpu", "--", "p", directories={"/etc": etc}).stdout == "refused\n"


def test_a_job_id_belongs_to_the_cluster_that_the_user_talks_to(site, login):
    job = site.submit("true", "--gpuenv=p", "--job-name=here")
    site.finish(job)
    (record,) = site.home.glob(f".local/state/gpuenv/jobs/{job}@*")
    other = json.loads(record.read_text()) | {"cluster": "other", "name": "there"}
    other["time"] += 1
    write(record.with_name(f"{job}@other.json"), json.dumps(other))
    shown = [login("gpuenv", "job", job, "--json"), site.cli("job", job, "--json", env={"SLURM_CLUSTERS": "other"})]
    assert [json.loads(output(result))["name"] for result in shown] == ["here", "there"]


def test_the_fleet_has_cloud_nodes_that_are_powered_down_and_no_siblings(site, federation):
    assert "sibling1" in output(site.run("sinfo", "-hN", "-o", "%N|%T", env={"PATH": federation}))
    # slurmctld does not list it, as if it were powered down before Slurm 23.02.
    lines = (site.root / "slurm.conf").read_text() + "NodeName=cloud1 State=CLOUD Gres=gpu:4\n"
    variables = {"PATH": federation, "SLURM_CLUSTERS": "other", "SLURM_CONF": write(site.root / "cloud.conf", lines)}
    assert nodes_in(site.cli("fleet", "--json", env=variables)) == ["cloud1", "n1", "n2"]


def test_a_siblings_drains_do_not_count_towards_the_limit(site, federation):
    node = SimulatedNode(site.root / "n1")
    node.describe({"sms": 1, "0.stuck_one_at": 0.5})
    variables = {"SLURMD_NODENAME": "n1", "PATH": federation, "SLURM_CLUSTERS": "other"}
    subprocess.run(
        [site.gpuenv, "--config", node.config, "gate"], env=site.environment | variables, capture_output=True
    )
    reason = site.drain_reason("n1")
    site.resume()
    assert reason == Like("gpuenv: ...memory...")
