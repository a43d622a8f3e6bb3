"""The tasks of `gpuenv check` believe only each other. The strangers are stand-ins on loopback."""

import json
import select
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from test.support import HANG_LIMIT_S, output
from tools.cluster import NODES, free_ports, running_cluster, wait_until
from tools.simulated_node import SimulatedNode

CHALLENGE, CONCLUSION, PROOF = 1, 7, 8
TWO_NODES = ["srun", "-N2", "--gres=gpu:1"]


@contextmanager
def site_with(settings):
    with running_cluster(settings=settings) as cluster:
        for name in NODES:
            SimulatedNode(cluster.root / name).describe({"sms": 1})
        yield cluster


@pytest.fixture(scope="module")
def with_munge():
    # Users cannot ask for a node's address here, and n1 is not a host name.
    with site_with("PrivateData=jobs,nodes,partitions\n") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def without_munge():
    """Slurm 22.05 has no auth/slurm. To gpuenv, this is the same."""
    with site_with("AuthType=auth/none\n") as cluster:
        yield cluster


@pytest.fixture(params=["with_munge", "without_munge"])
def site(request):
    cluster = request.getfixturevalue(request.param)
    yield cluster
    cluster.cancel_all()
    cluster.plug_in("required")


def check(site, before=""):
    gpuenv = f"{site.gpuenv} --config {site.root}/$SLURMD_NODENAME/gpuenv.json"
    return ["/bin/sh", "-c", f"{before}\nexec {gpuenv} check --json --timeout {HANG_LIMIT_S}"]


def start(site, command, **variables):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, **site.as_user(variables))


def verdict_of(process):
    return json.loads(process.communicate(timeout=180)[0])["verdict"]


def message(kind, **body):
    return json.dumps({"kind": kind, "body": body}).encode() + b"\n"


@contextmanager
def stranger_on(port, serve):
    """Gives the list of what `serve` has returned for each caller."""
    served = []
    done = threading.Event()

    def accept(listener):
        while not done.is_set():
            with suppress(OSError), listener.accept()[0] as caller:
                caller.settimeout(60)
                served.append(serve(caller))

    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(0.2)
        thread = threading.Thread(target=accept, args=[listener])
        thread.start()
        try:
            yield served
        finally:
            done.set()
            thread.join()


def test_the_tasks_find_each_other_under_private_data_and_need_no_plugin_with_munge(with_munge):
    assert with_munge.run("sinfo", "-hN").stdout == ""
    with_munge.plug_in(None)
    result = with_munge.run(*TWO_NODES, *check(with_munge))
    with_munge.plug_in("required")
    assert json.loads(output(result))["verdict"] == "passed"


def test_another_job_of_the_same_user_cannot_pose_as_a_node(site):
    (port,) = free_ports(1)
    step = start(site, [*TWO_NODES, *check(site, "[ $SLURMD_NODENAME = n2 ] && exit")], GPUENV_PORT=port)
    wait_until(lambda: site.admin("squeue", "-ho", "%A"), "the job")
    job = site.admin("squeue", "-ho", "%A").strip()
    # All that squeue shows.
    pose = f"export SLURM_JOB_ID={job} SLURM_STEP_ID=0 SLURM_STEP_NODELIST=n1,n2"
    other = start(site, ["srun", "-w", "n2", "--gres=gpu:1", *check(site, pose)], GPUENV_PORT=port)
    assert (verdict_of(step), verdict_of(other) != "passed") == ("failed", True)


def test_a_stranger_cannot_pose_as_the_leader_even_with_the_tasks_own_proof(site):
    def say_passed(caller):
        with caller.makefile("rb") as lines:
            lines.readline()
            caller.sendall(message(CHALLENGE, nonce="1"))
            proof = lines.readline()
            caller.sendall(proof + message(CONCLUSION, verdict=0, results=[]))
            return json.loads(proof or "{}").get("kind"), lines.readline()

    (port,) = free_ports(1)
    with stranger_on(port, say_passed) as served:
        assert verdict_of(start(site, [*TWO_NODES, *check(site)], GPUENV_PORT=port)) == "passed"
    assert (PROOF, b"") in served
    assert {after_proof for _, after_proof in served} == {b""}


def test_a_stranger_cannot_stand_between_a_task_and_its_leader(site):
    def pass_on(caller):
        with ExitStack() as stack:
            wait_until(lambda: stack.enter_context(socket.socket()).connect_ex(leader_at) == 0, "n1")
            leader = stack.enter_context(socket.create_connection(leader_at))
            from_leader = b""
            while True:
                source = select.select([caller, leader], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return [json.loads(line)["kind"] for line in from_leader.splitlines()]
                (leader if source is caller else caller).sendall(data)
                from_leader += data if source is leader else b""

    port, next_port = free_ports(2)
    leader_at = ("127.0.0.1", next_port)
    with stranger_on(port, pass_on) as served:
        assert verdict_of(start(site, [*TWO_NODES, *check(site)], GPUENV_PORT=port)) == "passed"
    assert {kind for kinds in served for kind in kinds} <= {CHALLENGE}


def test_without_munge_the_plugin_gives_a_key_only_to_a_step_that_names_gpuenv(without_munge, with_munge):
    def key(site, *options):
        return site.run("srun", *options, "/usr/bin/printenv", "SLURM_GPUENV_KEY").stdout.strip()

    first, second = (key(without_munge, "--job-name=gpuenv", "--export=NONE") for _ in range(2))
    assert (len(first), first != second) == (32, True)
    assert (key(without_munge, "--gpuenv=none"), key(with_munge, "--job-name=gpuenv")) == ("", "")


def test_with_no_way_to_prove_anything_the_step_is_unchecked_and_the_advice_works(without_munge):
    without_munge.plug_in(None)
    refused = without_munge.run(*TWO_NODES, *check(without_munge))
    advised = without_munge.run(*TWO_NODES, *check(without_munge), env={"SLURM_GPUENV_KEY": "0f" * 16})
    without_munge.plug_in("required")
    assert (refused.returncode, refused.stdout.count("export SLURM_GPUENV_KEY="), advised.returncode) == (3, 2, 0)
