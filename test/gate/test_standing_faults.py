"""A fault stands until the gate has drained the node for it, or a reset or a reboot has cured it."""

import random
import subprocess

import pytest

from test.gate.watched_node import WRONG_ANSWER, WatchedNode
from test.health.kernel_log import log_line
from test.small_disk import small_disk
from test.support import Like
from tools.cluster import wait_until


@pytest.fixture
def node(gated, tmp_path):
    node = WatchedNode(gated, tmp_path)
    assert node.health_check().outcome == (0, "passed")
    return node


@pytest.mark.parametrize("reason", ["NHC: check_fs_free", "gpuenv: upgrading it"])
def test_an_xid_that_comes_during_another_drain_drains_the_node_after_it(node, reason):
    node.set_state("DRAIN", reason)
    node.xid()
    assert [node.health_check().report["verdict"] for _ in range(2)] == ["failed", "failed"]
    assert node.reason == reason
    log_line(node.dev, "a flood")
    (node.dev / "kmsg").write_text((node.dev / "kmsg").read_text().splitlines()[-1] + "\n")
    node.set_state("RESUME")
    assert (node.prolog("0").status, node.prolog("1").status) == (0, 1)
    assert node.reason == Like("gpuenv: GPU 1 ...Xid 119...found at...")
    assert (node.as_slurmd("resume").returncode, node.prolog("1").outcome) == (0, (0, "passed"))


def test_so_does_a_wrong_answer_that_does_not_come_again_and_no_reboot_cures_it(node):
    node.set_state("DRAIN", "new disk")
    node.describe(WRONG_ANSWER)
    node.health_check()
    node.describe({})
    node.reboot()
    node.set_state("RESUME")
    assert node.prolog().having("failed") == {("sm-fp32", "1")}


@pytest.mark.parametrize("at_once", [True, False], ids=["in the same run", "later"])
@pytest.mark.parametrize("second", ["xid", "sm-fp32"])
def test_the_gates_drain_for_one_gpu_does_not_settle_the_fault_of_another(node, second, at_once):
    first = {"0.ecc_uncorrected": 1}
    node.describe(first)
    if not at_once:
        node.health_check()
    node.xid() if second == "xid" else node.describe(first | WRONG_ANSWER)
    node.health_check()
    node.describe({})
    assert (node.reason, node.health_check().having("failed")) == (Like("gpuenv: GPU 0 ..."), {(second, "1")})
    refused = node.as_slurmd("resume")
    assert (refused.returncode, "still fails: GPU 1" in refused.stdout, node.as_slurmd("resume").returncode) == (
        1,
        True,
        0,
    )


@pytest.mark.parametrize("cure", ["reboot", "reset", "recovery", "new GPU"])
def test_a_cure_ends_it(node, cure):
    node.set_state("DRAIN", "new disk")
    node.xid()
    node.describe({"1.remap_pending": 1} if cure == "reset" else {})
    node.health_check()
    node.describe({"1.serial": 7} if cure == "new GPU" else {})
    if cure == "reboot":
        node.reboot()
    if cure == "recovery":
        node.xid(text="154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")
    node.set_state("RESUME")
    assert [node.prolog().outcome for _ in range(2)] == [(0, "passed")] * 2


def test_an_epilog_on_a_good_gpu_leaves_the_node_drained_in_the_metrics(node):
    metrics = node.directory / "metrics"
    node.configure(prometheus_file=metrics)
    node.xid()
    node.prolog()
    node.prolog("0", SLURM_SCRIPT_CONTEXT="epilog_slurmd")
    assert "gpuenv_node_drained 1" in metrics.read_text().splitlines()
    node.set_state("RESUME")
    node.prolog("0")
    assert "gpuenv_node_drained 0" in metrics.read_text().splitlines()


def test_resume_undoes_a_drain_that_the_logbook_could_not_take(node):
    node.xid()
    node.prolog()
    assert node.as_slurmd("resume").returncode == 0
    before = {file: file.read_bytes() for file in node.state.glob("logbook-v1*")}
    node.describe({"0.ecc_uncorrected": 1})
    node.prolog("0")
    node.describe({})
    for file, content in before.items():
        file.write_bytes(content)
    node.lose_spare_logbook()
    assert (node.as_slurmd("resume").returncode, node.reason) == (0, "none")


class Story:
    """Random events on one node, beside a model of which faults stand on its first two GPUs."""

    def __init__(self, node, disk, seed):
        self.node, self.disk, self.chance = node, disk, random.Random(seed)
        self.faults = set()
        self.is_at_limit = False
        self.told = []
        self.jobs_kept_off = 0

    def describe(self, more=None):
        self.node.describe({f"{gpu}.ecc_uncorrected": 1 for gpu, kind in self.faults if kind == "ecc"} | (more or {}))

    def xid(self):
        self.node.xid(gpu := self.chance.randrange(2))
        self.faults.add((gpu, "xid"))

    def ecc(self):
        self.faults.add((self.chance.randrange(2), "ecc"))
        self.describe()

    def one_wrong_answer(self):
        self.describe(WRONG_ANSWER)
        was_in_service = self.node.reason == "none"
        if ("sm-fp32", "1") in self.node.health_check().having("failed"):
            self.faults.add((1, "wrong answer"))
        self.describe()
        self.expect_a_fault_behind_a_new_drain(was_in_service)

    def reboot(self):
        self.node.reboot()
        self.faults = {(gpu, kind) for gpu, kind in self.faults if kind == "wrong answer"}
        self.describe()

    def other_tool(self):
        if self.node.reason == "none":
            self.node.set_state("DRAIN", "NHC: check_fs_free")
            self.xid()
            self.health_check()
        elif self.node.reason.startswith("NHC"):
            self.node.set_state("RESUME")

    def limit(self):
        self.is_at_limit = not self.is_at_limit
        self.node.set_state(*(("DRAIN", "gpuenv: driver: none") if self.is_at_limit else ("RESUME",)), name="n2")

    def full_disk(self):
        self.disk.make_room() if self.disk.filler.exists() else self.disk.fill()

    def damage(self):
        file = self.node.state / self.chance.choice(["history-v1.json", "logbook-v1.json"])
        if file.exists():
            with file.open("r+b") as opened:
                opened.write(bytes(8))

    def expect_a_fault_behind_a_new_drain(self, was_in_service):
        assert self.faults or not was_in_service or self.node.reason == "none", self.told

    def health_check(self):
        was_in_service = self.node.reason == "none"
        self.node.health_check()
        self.expect_a_fault_behind_a_new_drain(was_in_service)

    def job(self):
        if self.node.reason != "none":
            return self.repair() if self.node.reason.startswith("gpuenv") else self.other_tool()
        gpu = self.chance.randrange(2)
        must_stay_off = any(gpu == faulty for faulty, _ in self.faults) and not self.is_at_limit
        verdict = self.node.prolog(str(gpu))
        assert (verdict.status, self.node.reason != "none") == (must_stay_off, must_stay_off), self.told
        self.jobs_kept_off += verdict.status
        return None

    def repair(self):
        self.faults.clear()
        self.describe()
        # An Xid or a damaged file that no check has seen yet costs one try.
        assert 0 in (self.node.as_slurmd("resume").returncode for _ in range(2)), self.told

    def go_on(self):
        rare = [self.xid, self.ecc, self.one_wrong_answer, self.reboot, self.limit, self.full_disk, self.damage]
        event = self.chance.choice([*rare, self.health_check, *[self.other_tool] * 2, *[self.job] * 8])
        if self.is_at_limit and self.chance.random() < 0.2:
            event = self.limit
        self.told.append(event.__name__)
        event()


@pytest.mark.parametrize("seed", [1, 2])
def test_in_any_story_no_job_gets_a_faulty_gpu_and_no_healthy_node_drains(gated, tmp_path, seed):
    node = WatchedNode(gated, tmp_path)
    with small_disk(node.state) as disk:
        node.health_check()
        story = Story(node, disk, seed)
        for _ in range(70):
            story.go_on()
    assert story.jobs_kept_off > 0


def nhc(node, seconds=30, mark_offline=1):
    """NHC has no package, so this gives the check what NHC does: its variables, `log`, and a `die` that uses eval."""
    script = f"""
        TIMEOUT={seconds} NHC_START_TS=0 NHC_RM=slurm MARK_OFFLINE={mark_offline} HOSTNAME=n1.example.org
        log() {{ echo "$@"; }}
        die() {{ shift; eval echo died "'$*'"; }}
        . {node.installation.prefix}/share/gpuenv/nhc/gpuenv.nhc
        check_gpuenv --config {node.config}"""
    variables = {"PATH": "/usr/bin:/bin", "SLURM_CONF": str(node.slurm_conf)}
    result = subprocess.run(
        [*node.wrapper, "/bin/bash", "-c", script], env=variables, capture_output=True, text=True, timeout=120
    )
    return result.returncode, result.stdout


def test_in_nhc_the_gate_passes_observes_and_drains_as_it_does_alone(node):
    assert (nhc(node, 300), nhc(node, 300, mark_offline=0)) == ((0, ""), (0, ""))
    node.describe({"1.ecc_uncorrected": 1, "name": "it's $(hostile)"})
    node.configure(report_dir=node.directory / "sent")
    assert (nhc(node, 300, mark_offline=0), node.reason) == ((1, Like("died check_gpuenv: GPU 1 ...")), "none")
    wait_until((node.directory / "sent/n1.json").exists, "the report, under the node's name in Slurm")
    node.configure(mode="observe")
    assert (nhc(node, 300), node.reason) == ((0, ""), "none")
    node.configure()
    assert nhc(node, 300) == (1, Like("died check_gpuenv: GPU 1 ...ecc: 1 uncorrected..."))
    assert node.reason == Like("gpuenv: GPU 1 ...")


def test_in_nhc_the_gate_takes_over_the_drain_that_nhc_is_about_to_end(node):
    node.set_state("DRAIN", "NHC: check_fs_free")
    node.xid()
    assert (nhc(node, 300)[0], node.reason) == (1, Like("gpuenv: GPU 1 ...Xid 119..."))


def test_in_nhc_slow_checks_are_stopped_and_drain_nothing(node):
    node.describe({"compute_fp32": "hang"})
    assert (nhc(node, 12), node.reason) == ((0, ""), "none")
    assert nhc(node, 5) == (0, Like("...no time..."))
