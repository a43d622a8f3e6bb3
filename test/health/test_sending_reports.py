"""How a node writes to gate.report_dir."""

import json
import os
import shutil
import time

import pytest

from test.health.lone_node import LoneNode
from test.hung_mount import hung_mount
from test.support import Like, processes_mentioning
from tools.cluster import wait_until
from tools.files import write

NOBODY = 65534


def gate(node, **options):
    return node.gate("--level", "passive", SLURMD_NODENAME="n1", **options)


def settled(node):
    """A sender is a copy of the gate's worker."""
    wait_until(lambda: not processes_mentioning(f"{node.installation.gpuenv} gate-worker"), "the sender")


@pytest.fixture
def sent(node):
    """A function that runs a prolog, and returns the report that it wrote, if any."""
    report = node.directory / "shared/n1.json"
    node.configure(report_dir=report.parent)

    def run(**options):
        report.unlink(missing_ok=True)
        gate(node, **options)
        settled(node)
        return json.loads(report.read_text()) if report.exists() else None

    return run


def test_a_job_writes_only_if_something_has_changed_or_the_report_is_old(node, sent):
    assert (sent()["verdict"], sent(), sent()) == ("passed", None, None)
    for watts, expected in ((300, True), (301, False)):
        node.describe({"1.power_limit_w": watts})
        assert bool(sent()) == expected
    node.describe({"1.power_limit_w": 300, "driver": "560.35.03"})
    assert sent()["driver"] == "560.35.03"
    copy = node.state / "sent-report.json"
    write(copy, json.dumps(json.loads(copy.read_text()) | {"time": int(time.time()) - 1000}))
    assert sent()


def test_a_job_on_good_gpus_does_not_hide_the_bad_one(node, sent):
    node.describe({"3.ecc_uncorrected": 1})
    assert (sent(gpus="3")["verdict"], sent(gpus="0")["verdict"]) == ("failed", "failed")
    node.describe({})
    assert sent(gpus="3")["verdict"] == "passed"


def test_a_failure_stands_until_its_check_runs_again_or_is_turned_off(node, sent):
    node.describe({"0.bad_part": "fp32", "0.bad_sm": 1})
    node.gate(gpus="0", SLURMD_NODENAME="n1")
    settled(node)
    assert sent()["verdict"] == "failed"
    node.configure(report_dir=node.directory / "shared", skip=["sm-fp32"])
    assert sent()["verdict"] == "passed"


def test_comments_and_line_ends_do_not_make_a_config_differ(node, sent):
    first = sent()["config"]
    pretty = json.dumps(json.loads(node.config.read_text()), indent=3)
    write(node.config, f"\ufeff// Copied from a laptop.\n{pretty}\n".replace("\n", "\r\n"))
    assert sent() is None
    write(node.config.with_name("conf.d") / "more.json", '{"gate": {"deep_s": 9}}')
    assert sent()["config"] != first


def test_a_nodes_own_paths_do_not_make_its_config_differ(node, sent):
    first = sent()["config"]
    config = json.loads(node.config.read_text())
    (node.directory / "driver").symlink_to(node.directory)
    config["gate"] |= {"state_dir": str(node.directory / "own"), "library_path": str(node.directory / "driver")}
    write(node.config, json.dumps(config))
    assert sent()["config"] == first


@pytest.mark.parametrize("killable", [True, False])
def test_a_hung_directory_delays_no_verdict_and_holds_at_most_one_process(node, killable):
    with hung_mount(node.directory / "hung", killable) as hung:
        node.configure(report_dir=hung)
        node.describe({"0.ecc_uncorrected": 1})
        for _ in range(3):
            verdict = gate(node)
            assert (verdict.status, "gave up" in verdict.stderr) == (1, False)
        workers = f"{node.installation.gpuenv} gate-worker"
        wait_until(lambda: len(processes_mentioning(workers)) == 1, "all but one sender to give up")
    settled(node)


def test_a_directory_that_cannot_be_written_is_logged_and_tried_again(node, syslog):
    node.configure(report_dir=node.directory / "unmounted/gpuenv")
    assert gate(node).outcome == (0, "passed")
    settled(node)
    assert Like("...fleet` will miss ...: cannot write...") in syslog()
    (node.directory / "unmounted").mkdir()
    gate(node)
    wait_until((node.directory / "unmounted/gpuenv/n1.json").exists, "the report")


def test_it_needs_no_more_rights_than_a_squashed_root_has(host, scratch):
    if os.getuid() != 0:
        pytest.skip("only root can become nobody")
    node = LoneNode(host, scratch)
    for directory in (node.state, scratch / "shared"):
        directory.mkdir()
        os.chown(directory, NOBODY, NOBODY)
    node.configure(report_dir=scratch / "shared")
    node.wrapper = [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    node.wrapper += ["/bin/sh", "-c", 'umask 077 && exec "$@"', "sh"]
    gate(node)
    settled(node)
    (report,) = (scratch / "shared").iterdir()
    assert (report.name, report.stat().st_uid, report.stat().st_mode & 0o777) == ("n1.json", NOBODY, 0o644)
