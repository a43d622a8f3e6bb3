"""The history, the metrics, syslog and the kernel's log."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tools.files import write
from tools.simulated_node import uuid


def history(node):
    return json.loads((node.state / "history-v1.json").read_text())


@pytest.fixture
def private_dev(node):
    """A directory that the gate sees as /dev, so that a test has its own kernel log and syslog."""
    dev = node.directory / "dev"
    write(dev / "kmsg", "6,1,1,-;booted\n")
    mount = f'mount --bind {dev} /dev && exec "$@"'
    node.enter_namespace("--mount", "/bin/sh", "-c", mount, "sh")
    return dev


def log_xid(dev, text, priority=4, bus="2a"):
    position = len((dev / "kmsg").read_text().splitlines()) + 1
    with (dev / "kmsg").open("a") as log:
        log.write(f"{priority},{position},99,-;NVRM: Xid (PCI:0000:{bus}:00): {text}\n")


def test_a_hardware_xid_drains_once_and_not_the_repaired_node(node, private_dev):
    node.gate()
    log_xid(private_dev, "79, pid=1, name=python, GPU has fallen off the bus.")
    assert node.check().status == 1  # A report does not use the line up.
    verdict = node.gate()
    assert (verdict.status, verdict.having("failed")) == (1, {("xid", "1")})
    assert "Xid 79" in verdict.check("xid", "1")
    assert node.gate().status == 0


@pytest.mark.parametrize(
    ("line", "options", "words"),
    [
        (
            "31, pid=1, name=a.out, Ch 00000008, MMU Fault",
            {},
            "passed: Xid 31 ignored, because the node is not the cause",
        ),
        ("13, pid=1, name=): 79, Graphics Exception", {}, "passed: Xid 13"),
        ("109, pid=1, name=python, CTX SWITCH TIMEOUT", {}, "warned: Xid 109"),
        ("79, written by a program", {"priority": 12}, "passed: no Xid"),
        ("79, GPU has fallen off the bus.", {"bus": "4a"}, "passed: no Xid"),
    ],
)
def test_an_applications_xid_or_another_gpus_never_drains(node, private_dev, line, options, words):
    node.gate()
    log_xid(private_dev, line, **options)
    verdict = node.gate()
    assert (verdict.status, verdict.check("xid", "1")[: len(words)]) == (0, words)


def test_an_xid_from_before_the_first_check_only_warns(node, private_dev):
    log_xid(private_dev, "48, An uncorrectable double bit error")
    assert node.gate().check("xid", "1") == "warned: Xid 48 in the kernel log, at some time since the last boot"


def test_results_go_to_syslog_one_line_each(node, private_dev):
    node.describe({"1.ecc_uncorrected": 1})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(private_dev / "log"))
        node.gate(SLURM_JOB_ID="7\n%n")
        fault, summary = (syslog.recv(4096, socket.MSG_DONTWAIT).decode() for _ in range(2))
    assert fault.startswith("<27>")
    assert f"job 7\\x0a%n: failed: GPU 1 ({uuid(1)[:12]}) ecc: 1 uncorrected ECC errors" in fault
    assert "1 failed" in summary


def test_concurrent_prologs_lose_nothing_of_each_others_history(node):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda gpu: node.gate(gpus=gpu), "0123" * 3))
    counts = [len(history(node)["gpus"][uuid(gpu)]["usual"]["memory-bandwidth gb_per_s"]) for gpu in range(4)]
    assert (history(node)["version"], counts) == (1, [3] * 4)


@pytest.mark.parametrize("damage", ["", '{"version": 1, "gpus": {"x', '{"gpus": {"x": 3}}', "[" * 100_000, "\0" * 4096])
def test_a_damaged_history_costs_the_history_and_not_the_job(node, damage):
    write(node.state / "history-v1.json", damage)
    assert node.gate().report["verdict"] == "passed"
    assert uuid(0) in history(node)["gpus"]


def test_a_history_of_format_1_is_read_whole(node):
    node.state.mkdir()
    shutil.copy(Path(__file__).with_name("history-v1.json"), node.state)
    stored = history(node)["gpus"]
    node.describe({"1.memory_speed": 1000})
    assert "but this GPU usually reaches" in node.gate(gpus="1").check("memory-bandwidth", "1")
    assert history(node)["gpus"][uuid(0)] == stored[uuid(0)]


def test_a_state_directory_that_cannot_be_written_costs_a_notice(node):
    node.configure(state_dir="/proc/none")
    verdict = node.gate()
    assert verdict.status == 0
    assert "cannot lock the history in /proc/none" in verdict.stderr


def test_the_metrics_keep_every_gpus_latest_status_and_a_name_stays_text(node):
    metrics = node.directory / "gpuenv.prom"
    node.configure(prometheus_file=metrics)
    node.describe({"name": 'A "quoted\\ name', "1.ecc_uncorrected": 1})
    node.gate(gpus="1")
    node.gate(gpus="2")
    lines = metrics.read_text().splitlines()
    for gpu, value in ((1, 1), (2, 0)):
        labels = f'gpu="{uuid(gpu)}",model="A \\"quoted\\\\ name",check="ecc",status="failed"'
        assert f"gpuenv_check_status{{{labels}}} {value}" in lines


def test_an_xid_drains_once_for_a_board_however_many_slices_it_has(node, private_dev):
    node.describe({"1.slices": 2})
    slices = [{"gpus": "0", "CUDA_VISIBLE_DEVICES": uuid(1, number)} for number in range(2)]
    assert [node.gate(**job).status for job in slices] == [0, 0]
    log_xid(private_dev, "48, An uncorrectable double bit error")
    assert [node.gate(**job).status for job in slices] == [1, 0]


def test_a_prolog_waits_for_another_that_is_slow_to_write(node):
    lock = write(node.state / "history.lock", "")
    with subprocess.Popen(["flock", lock, "sh", "-c", "echo held; sleep 2"], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert node.gate().stderr == ""
    assert uuid(0) in history(node)["gpus"]
