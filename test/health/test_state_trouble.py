"""A state directory that is full, damaged or hung makes the gate forget no fault, and report no false pass."""

import json
import subprocess

import pytest

from test.health.kernel_log import log_xid
from test.hung_mount import hung_mount
from test.small_disk import small_disk
from test.support import Like
from tools.cluster import wait_until

XID = "119, Timeout waiting for RPC from GSP"
BAD_GPU = {"1.ecc_uncorrected": 1}


@pytest.fixture
def node(node):
    node.settings = {
        "level": "passive",
        "prometheus_file": node.directory / "metrics",
        "report_dir": node.directory / "sent",
    }
    node.configure(**node.settings)
    return node


def expect_published(node, verdict, mention=""):
    assert f'gpuenv_node_verdict{{verdict="{verdict}"}} 1' in (node.directory / "metrics").read_text()

    def is_sent():
        texts = [file.read_text() for file in node.directory.glob("sent/*.json")]
        return texts and json.loads(texts[0])["verdict"] == verdict and mention in texts[0]

    wait_until(is_sent, f"a report that says {verdict}")


def test_on_a_full_disk_a_fault_is_published_and_remembered_and_an_xid_drains_once(node, private_dev):
    with small_disk(node.state) as disk:
        node.gate()
        disk.fill()
        log_xid(private_dev, XID)
        assert node.gate().outcome == (1, "failed")
        expect_published(node, "failed", "No space left")
        assert node.gate(gpus="0").outcome == (0, "passed")
        expect_published(node, "failed")
        assert node.gate().outcome == (0, "passed")
        disk.make_room()
        assert (node.gate().outcome, node.gate().stderr) == ((0, "passed"), "")
        expect_published(node, "passed")


def test_where_nothing_can_be_stored_a_failure_is_published_and_after_a_reboot_a_pass_is_unchecked(node):
    with small_disk(node.state) as disk:
        disk.fill()
        node.describe(BAD_GPU)
        assert node.gate().status == 1
        expect_published(node, "failed")
        assert node.gate(gpus="0").status == 0
        expect_published(node, "failed")
        node.lose_spare_logbook()
        assert node.gate(gpus="0").status == 0
        expect_published(node, "unchecked", "earlier faults may be missing")


def test_an_xid_drains_on_a_disk_that_was_always_full(node, private_dev):
    with small_disk(node.state) as disk:
        disk.fill()
        log_xid(private_dev, XID, bus="1a")
        assert node.gate().status == 0  # It may be from before a repair.
        log_xid(private_dev, XID)
        assert node.gate().having("failed") == {("xid", "1")}
        assert node.gate().status == 0
        node.lose_spare_logbook()
        disk.make_room()
        assert [node.gate().status for _ in range(2)] == [1, 0]


def test_a_damaged_logbook_is_kept_and_its_copy_still_has_the_fault(node):
    node.describe(BAD_GPU)
    node.gate()
    (node.state / "logbook-v1.json").write_text("{")
    verdict = node.gate(gpus="0")
    assert (verdict.outcome, verdict.check("state")) == ((0, "passed"), Like("warned: ...logbook-v1.json is damaged"))
    assert [file.read_text() for file in node.state.glob("*.damaged-*")] == ["{"]
    expect_published(node, "failed", "is damaged")


def test_without_its_copy_nothing_passes_and_the_warning_stays_until_the_damaged_files_are_deleted(node):
    node.gate()
    for file in node.state.glob("logbook-v1*.json"):
        file.write_text("")
    assert node.gate().outcome == (0, "unchecked")
    expect_published(node, "unchecked", "is damaged")
    assert ("state", None) in node.gate().having("warned")
    kept = list(node.state.glob("*.damaged-*"))
    assert len(kept) == 2
    for file in kept:
        file.unlink()
    assert ("state", None) not in node.gate().having("warned")
    assert 'check="state"' not in (node.directory / "metrics").read_text()


def test_each_state_file_is_synced_before_it_gets_its_name(node):
    trace = node.directory / "trace"
    node.wrapper = ["/usr/bin/strace", "-f", "-y", "-e", "trace=fsync,rename,renameat,renameat2", "-o", trace]
    node.gate()
    for name in ("history-v1.json", "logbook-v1.json"):
        calls = [
            line.split()[1][:5]
            for line in trace.read_text().splitlines()
            if f"/{name}." in line and "/run/gpuenv/" not in line
        ]
        assert calls == ["fsync", "renam"]


def gpuenv_processes(node):
    """Those of this worker's own install tree."""
    found = subprocess.run(["pgrep", "-f", f"^{node.installation.prefix}/"], capture_output=True, text=True)
    return set(found.stdout.split())


@pytest.mark.parametrize("what", ["state_dir", "config", "library_path"])
def test_a_hung_file_system_keeps_one_process_however_many_prologs_run(node, what):
    with hung_mount(node.directory / "hung", killable=False) as hung:
        hung_settings = {"state_dir": hung} if what == "state_dir" else {"library_path": hung, "timeout_s": 1}
        node.configure(**node.settings | hung_settings)
        if what == "config":
            node.config = hung / "gpuenv.json"
        node.describe(BAD_GPU)
        before = gpuenv_processes(node)
        for _ in range(3):
            node.gate()
        wait_until(lambda: len(gpuenv_processes(node) - before) <= 1, "all processes but one to end")
        if what == "state_dir":
            expect_published(node, "failed")


def test_a_check_that_a_later_run_skips_stays_failed_in_the_metrics(node):
    node.describe({"sms": 1, "1.stuck_one_at": 0.5})
    node.gate("--level", "quick", gpus="1")
    node.describe({"sms": 1, "1.process": 1})
    node.gate("--level", "quick", gpus="1")
    assert 'check="memory",status="failed"} 1' in (node.directory / "metrics").read_text()
