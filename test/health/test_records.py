"""The history, the metrics and syslog."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from test.support import Like
from tools.files import write
from tools.simulated_node import uuid


def history(node):
    return json.loads((node.state / "history-v1.json").read_text())


def test_results_go_to_syslog_one_line_each(node, syslog):
    node.describe({"1.ecc_uncorrected": 1})
    node.gate(SLURM_JOB_ID="7\n%n")
    fault, summary = syslog()
    assert fault.startswith("<27>")
    assert f"job 7\\x0a%n: failed: GPU 1 ({uuid(1)[:12]}) ecc: 1 uncorrected" in fault
    assert "1 failed" in summary


def test_concurrent_prologs_lose_nothing_of_each_others_history(node):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda gpu: node.gate(gpus=gpu), "0123" * 3))
    counts = [len(history(node)["gpus"][uuid(gpu)]["usual"]["memory-bandwidth gb_per_s"]) for gpu in range(4)]
    assert (history(node)["version"], counts) == (1, [3] * 4)


@pytest.mark.parametrize("damage", ["", '{"version": 1, "gpus": {"x', '{"gpus": {"x": 3}}', "[" * 100_000, "\0" * 4096])
def test_a_damaged_history_is_kept_and_nothing_passes_that_needed_it(node, damage):
    write(node.state / "history-v1.json", damage)
    verdict = node.gate()
    assert (verdict.outcome, verdict.check("state")) == (
        (0, "unchecked"),
        Like("warned: ...history-v1.json is damaged"),
    )
    assert [verdict.item(check, "0")["status"] for check in ("nvlink", "memory-bandwidth", "memory")] == [
        "skipped",
        "skipped",
        "passed",
    ]
    assert [file.read_text() for file in node.state.glob("history-v1.json.damaged-*")] == [damage]
    assert uuid(0) in history(node)["gpus"]


def test_a_history_of_format_1_is_read_whole(node):
    node.state.mkdir()
    shutil.copy(Path(__file__).with_name("history-v1.json"), node.state)
    stored = history(node)["gpus"]
    node.describe({"1.memory_speed": 1000})
    assert "but this GPU usually reaches" in node.gate(gpus="1").check("memory-bandwidth", "1")
    assert history(node)["gpus"][uuid(0)] == stored[uuid(0)]
    assert history(node)["gpus"].keys() >= stored.keys()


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


def test_a_prolog_waits_for_another_that_is_slow_to_write(node):
    lock = write(node.state / "history.lock", "")
    with subprocess.Popen(["flock", lock, "sh", "-c", "echo held; sleep 2"], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert node.gate().stderr == ""
    assert uuid(0) in history(node)["gpus"]


def test_a_replaced_gpu_leaves_the_metrics_but_a_lost_one_stays(node):
    metrics = node.directory / "gpuenv.prom"
    node.configure(prometheus_file=metrics)
    node.describe({"1.ecc_uncorrected": 1})
    node.gate()
    node.describe({"1.lost": 1})
    node.gate(gpus="0")
    assert uuid(1) in metrics.read_text()
    node.describe({"1.serial": 9})
    node.gate(gpus="2")
    assert [uuid(gpu) in metrics.read_text() for gpu in range(3)] == [True, False, True]
