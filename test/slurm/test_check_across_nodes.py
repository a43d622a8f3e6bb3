"""`srun gpuenv check` on eight nodes of a real Slurm. Their GPUs and their network are simulated."""

import json
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest

from test.support import HANG_LIMIT_S, Like, output
from tools import deps
from tools.cluster import free_ports, running_cluster, wait_until
from tools.files import write
from tools.simulated_node import SimulatedNode

NAMES = [f"n{number}" for number in range(1, 9)]
SHORT_LIMIT = ["--timeout", str(HANG_LIMIT_S)]


class Site:
    def __init__(self, cluster):
        self.cluster = cluster
        self.nodes = {name: SimulatedNode(cluster.root / name) for name in NAMES}

    def describe(self, everywhere=(), **by_node):
        for name, node in self.nodes.items():
            node.describe({"sms": 1, "nccl_network": "IB"} | dict(everywhere) | by_node.get(name, {}))

    def command(self, *options, srun=("-N8", "--gres=gpu:2"), before="", wrapper=""):
        """`before` is shell code for each task."""
        gpuenv = f"gpuenv --config {self.cluster.root}/$SLURMD_NODENAME/gpuenv.json"
        return ["srun", *srun, "sh", "-c", f'{before}\nexec {wrapper} {gpuenv} check "$@"', "sh", *options]

    def check(self, *options, env=None, **how):
        return self.cluster.run(*self.command(*options, **how), env=env)

    def report(self, *options, **how):
        """It does not parse unless the step printed exactly one."""
        result = self.check("--json", *options, **how)
        report = json.loads(result.stdout)
        assert result.returncode == {"passed": 0, "failed": 1, "unchecked": 3}[report["verdict"]], result.stderr
        return report


def across(report, status):
    items = [item for item in report["checks"] if (item["id"], item["status"]) == ("nccl-nodes", status)]
    return {item["node"]: item["message"] for item in items}


def blamed(report):
    """The one node that failed, and why. All others must have passed."""
    ((node, message),) = across(report, "failed").items()
    assert [item["node"] for item in report["nodes"] if item["verdict"] != "passed"] == [node]
    assert max(trial["round"] for trial in report["trials"]) <= 2
    return f"{node}: {message}"


@pytest.fixture(scope="module")
def eight_nodes():
    with running_cluster(nodes=NAMES) as cluster:
        yield Site(cluster)


@pytest.fixture
def site(eight_nodes):
    eight_nodes.describe()
    yield eight_nodes
    eight_nodes.cluster.cancel_all()


def test_healthy_nodes_give_one_report_with_every_gpu_the_network_and_the_bandwidth(site):
    # None of these may keep NCCL from logging its network, or send it to another address.
    variables = {"NCCL_DEBUG_FILE": "log", "NCCL_DEBUG_SUBSYS": "COLL", "NCCL_COMM_ID": "127.0.0.1:1"}
    report = site.report(env=variables)
    assert report.keys() >= {"verdict", "node", "time", "job", "level", "seconds", "gpus", "checks"}
    assert (report["verdict"], report["node"], len(report["gpus"])) == ("passed", "n1", 16)
    assert [(item["node"], item["network"]) for item in report["nodes"]] == [(name, "IB") for name in NAMES]
    assert [len(trial["nodes"]) for trial in report["trials"]] == [8, 2, 2, 2, 2]
    assert list(across(report, "passed")) == NAMES
    message = across(report, "passed")["n8"]
    assert "correct over 16 ranks" in message
    assert f"{report['trials'][0]['gb_per_s']:.1f} GB/s of bus bandwidth; network IB" in message


def test_a_slow_node_is_named_at_the_top_of_the_report(site):
    site.describe(n6={"nccl_slowdown": 10})
    result = site.check("--verbose", srun=["-N8", "--gres=gpu:2", "--kill-on-bad-exit"])
    heading, first, *_, summary = result.stdout.splitlines()
    assert (result.returncode != 0, heading) == (True, "Problems")
    assert first == Like("  failed   nccl-nodes        n6: ...is slow...n5...n7, ...")
    assert summary.endswith("on 8 nodes: n6 failed; n[1-5,7-8] passed")
    assert result.stdout.count("sm-tensor") == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"corrupt_sent": "ncclAllReduce"}, "gives wrong data"),
        ({"ncclCommInitRank": "hang"}, "fails"),
        ({"ncclGetUniqueId": 2}, "fails"),
    ],
)
def test_a_node_with_wrong_data_a_hang_or_an_error_is_named(site, fault, words):
    site.describe(n3=fault)
    assert blamed(site.report(*SHORT_LIMIT)) == Like(f"n3: it {words} ...n4...n2, ...")


@pytest.mark.parametrize(("absent", "leader"), [("n5", "n1"), ("n1", "n2")])
def test_a_node_that_never_arrives_is_named_even_if_it_should_lead(site, absent, leader):
    report = site.report(*SHORT_LIMIT, before=f"[ $SLURMD_NODENAME = {absent} ] && exit")
    assert blamed(report) == Like(f"{absent}: ...never connected to {leader}")
    assert (report["node"], len(report["trials"][0]["nodes"])) == (leader, 7)


def test_a_node_whose_task_dies_is_named_and_its_partners_are_not(site):
    site.describe(n2={"ncclCommInitRank": "wedge"})
    log = site.nodes["n2"].directory / "log"
    # The shell exits normally. After a task that dies of a signal, srun may drop the end of a long output.
    script = f"""
        [ $SLURMD_NODENAME = n2 ] || exec "$@"
        "$@" &
        until grep -q wedged {log}; do sleep 0.1; done
        kill $! $(sed -n 's/^wedged //p' {log})"""
    wrapper = f"sh {write(site.cluster.root / 'dies.sh', script)}"
    report = site.report(*SHORT_LIMIT, srun=["-N3", "--gres=gpu:1"], wrapper=wrapper)
    assert blamed(report) == Like("n2: its task ended...")


def test_a_task_that_loses_its_leader_is_unchecked_and_blames_no_gpu(site):
    log = site.nodes["n2"].directory / "log"
    site.describe(n1={"cuInit": "hang"})
    script = f"""
        [ $SLURMD_NODENAME = n1 ] || exec "$@"
        "$@" &
        until grep -q context {log}; do sleep 0.1; done
        kill $!"""
    report = site.report(srun=["-N2", "--gres=gpu:1"], wrapper=f"sh {write(site.cluster.root / 'dies.sh', script)}")
    assert (report["node"], report["verdict"]) == ("n2", "unchecked")


def test_the_library_checks_across_nodes_too(site):
    code = "import gpuenv; report = gpuenv.check(nodes='all'); print(report.verdict, 'nccl-nodes' in report.text)"
    script = f'GPUENV_CONFIG={site.cluster.root}/$SLURMD_NODENAME/gpuenv.json python3 -c "{code}"'
    module = {"PYTHONPATH": site.cluster.prefix / "lib/gpuenv/python"}
    printed = output(site.cluster.run("srun", "-N2", "--gres=gpu:1", "sh", "-c", script, env=module))
    assert printed.splitlines() == ["passed True"] * 2


def test_a_bad_gpu_is_reported_with_its_node(site):
    site.describe(n2={"1.stuck_one_at": 0.5})
    result = site.check(srun=["-N3", "--gres=gpu:2"])
    heading, first, *_ = result.stdout.splitlines()
    assert (heading, first.split()[:3]) == ("Problems", ["failed", "memory", "n2"])
    assert " n2 GPU 1 (GPU-51000100): 1 word" in first
    assert (result.returncode, "correct over 5 ranks" in result.stdout, "sm-tensor" in result.stdout) == (
        1,
        True,
        False,
    )


def test_a_pair_across_two_nvlink_cliques_is_not_slow(site):
    site.describe({"nccl_clique": 1}, n4={"nccl_clique": 2})
    report = site.report(srun=["-N4", "--gres=gpu:1"])
    _, within, between = (trial["gb_per_s"] for trial in report["trials"])
    assert (within > 4 * between, list(across(report, "passed"))) == (True, NAMES[:4])


def test_gpus_that_slurm_hides_from_the_other_tasks_blame_no_node(site):
    site.describe({"ncclCommInitRank": 1, "nccl_rank_error": "Cuda failure 101 'invalid device ordinal'"})
    report = site.report(srun=["-N2", "--ntasks-per-node=2", "--gpus-per-task=1"])
    assert (report["verdict"], "--gpus-per-node" in across(report, "skipped")["n2"]) == ("unchecked", True)


def test_nodes_with_different_amounts_of_free_memory_agree_on_a_size(site):
    site.describe(n2={"memory_mib": 1.25})
    assert site.report(srun=["-N2", "--gres=gpu:1"])["verdict"] == "passed"


@pytest.mark.parametrize(
    ("gpus", "ranks"),
    [(["--gres=gpu:2"], 4), (["--gpus-per-task=1"], 6), (["--gres=gpu:2", "--gpu-bind=map_gpu:0,1,0"], 4)],
)
def test_with_several_tasks_on_a_node_each_gpu_is_one_rank(site, gpus, ranks):
    report = site.report(srun=["-N2", "--ntasks-per-node=3", *gpus])
    assert f"correct over {ranks} ranks" in across(report, "passed")["n2"]


def test_the_passive_level_gives_one_report_without_nccl(site):
    report = site.report("--level", "passive")
    assert (report["verdict"], len(report["nodes"]), report["trials"]) == ("passed", 8, [])
    assert site.nodes["n1"].log("context") == []


@pytest.mark.parametrize(("count", "names"), [(1, "n1"), (3, "n[1-3]")])
def test_forgetting_gres_gets_one_hint(site, count, names):
    result = site.check(srun=[f"-N{count}"])
    assert result.returncode == 3
    assert result.stderr.count("--gres=gpu:1") == result.stderr.count(f"this job has no GPU on {names};") == 1


def test_tcp_warns_on_a_node_that_has_infiniband(site):
    if site.cluster.run("unshare", "--map-root-user", "--mount", "true").returncode != 0:
        pytest.skip("this machine does not allow unshare --map-root-user --mount")
    cards = site.cluster.root / "class"
    write(cards / "infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n")
    wrapper = f"unshare --map-root-user --mount sh -c 'mount --bind {cards} /sys/class && exec \"$@\"' sh"
    site.describe({"nccl_network": "Socket"})
    text = output(site.check(srun=["-N2", "--gres=gpu:1"], wrapper=wrapper))
    assert Like("...warned   nccl-nodes        n[1-2]: ...uses TCP...Socket...mlx5_0...") in text.splitlines()


@pytest.mark.parametrize(
    ("machine", "words"),
    [({"ofi_provider": "tcp"}, "NCCL uses TCP"), ({"nccl_network": "Socket"}, "it does not take part")],
)
def test_a_node_without_the_required_network_fails(site, machine, words):
    site.describe({"nccl_network": "AWS Libfabric", "ofi_provider": "efa"}, n2=machine)
    report = site.report(srun=["-N3", "--gres=gpu:1"], env={"NCCL_NET": "AWS Libfabric"})
    assert list(across(report, "failed")) == ["n2"]
    assert across(report, "failed")["n2"].startswith(words)
    assert across(report, "passed")["n1"].endswith("network AWS Libfabric (provider efa)")


def test_nccls_log_is_shown_only_to_a_user_who_asks_for_it(site):
    def lines(level):
        errors = site.check(srun=["-N2", "--gres=gpu:1"], env={"NCCL_DEBUG": level}).stderr
        return errors.count("Using network IB")

    assert (lines("WARN"), lines("INFO")) == (0, 4)


def test_every_rank_reaches_the_real_nccls_bootstrap_with_the_id_that_rank_0_made(site):
    site.describe({"real_nccl": deps.site_nccl() / "lib/libnccl.so.2"})
    assert site.report(srun=["-N4", "--gres=gpu:2"], env={"NCCL_SOCKET_IFNAME": "lo"})["verdict"] == "passed"
    answered = [line for node in site.nodes.values() for line in node.log("real-root")]
    assert sorted(answered) == sorted(f"{rank} of {ranks}" for ranks in (8, 4, 4) for rank in range(ranks))


def test_strangers_on_the_ports_do_not_disturb_the_check(site):
    go = site.cluster.root / "go"
    late = f"[ $SLURMD_NODENAME = n2 ] && until [ -e {go} ]; do sleep 0.1; done"
    command = site.command("--json", "--timeout", "120", srun=["-N2", "--gres=gpu:1"], before=late)
    with ExitStack() as stack:
        # Another program has the first port, and never answers.
        (port,) = free_ports(1)
        stack.enter_context(socket.create_server(("127.0.0.1", port)))
        options = site.cluster.as_user({"GPUENV_PORT": port})
        step = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, **options))
        stack.callback(go.touch)

        def call():
            with suppress(ConnectionRefusedError):
                return stack.enter_context(socket.create_connection(("127.0.0.1", port + 1), timeout=30))

        def answer_to(message):
            caller = call()
            with suppress(ConnectionError):
                caller.sendall(message)
                return caller.recv(100)
            return b""

        def hello(name, node):
            body = {"step": name, "task": {"node": node, "task": 0}, "nonce": ""}
            return json.dumps({"kind": 0, "body": body}).encode() + b"\n"

        wait_until(call, "the leader to listen")
        name = site.cluster.admin("squeue", "-ho", "%A").strip() + ".0"
        for message in [b"GET / HTTP/1.0\r\n\r\n", b"[" * 2000000, hello("0.0", 1), hello(name, 0), hello(name, -1)]:
            assert answer_to(message) == b""
        for _ in range(300):
            call()
        go.touch()
        assert json.loads(step.communicate(timeout=60)[0])["verdict"] == "passed"
