"""Today's commands show all that an earlier gpuenv stored. README.md says where the files are from."""

import json
import shutil
import time
from pathlib import Path

import pytest

from test.health.lone_node import LoneNode
from test.support import output
from tools.files import write
from tools.simulated_fleet import running_fleet
from tools.simulated_node import uuid

STORED = Path(__file__).parent


def stored(name):
    return json.loads((STORED / name).read_text())


def part_like(new, old):
    """`new` without the fields that were added since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: part_like(new[key], old[key]) for key in new.keys() & old.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(part_like, new, old))
    return new


def test_the_config_is_valid(host):
    host.configure((STORED / "gpuenv.json").read_text())
    assert json.loads(output(host.cli("validate", "--json"))) == {"valid": True, "problems": [], "warnings": []}


@pytest.mark.parametrize("job", ["1_3", "2"])
def test_a_job_is_shown_with_its_software_and_its_profiles_settings(host, scratch, job):
    for file in (STORED / "jobs").iterdir():
        write(scratch / "gpuenv/jobs" / file.name, file.read_text())
    shown = json.loads(output(host.cli("job", job, "--json", env={"XDG_STATE_HOME": scratch})))
    expected = stored("shown-jobs.json")[job]
    assert part_like(shown, expected) == expected


@pytest.fixture
def node(host, tmp_path):
    """It has the stored state, and the stored config with a drop-in that leads to this test's directories."""
    node = LoneNode(host, tmp_path)
    shutil.copytree(STORED / "state", node.state)
    node.configure(report_dir=tmp_path / "reports", prometheus_file=tmp_path / "metrics")
    write(tmp_path / "conf.d/here.json", node.config.read_text())
    shutil.copy(STORED / "gpuenv.json", node.config)
    return node


def test_evidence_shows_the_drains_the_gpus_their_trends_and_the_kept_reports(node):
    shown = json.loads(output(node.run("evidence", "--json", env={})))
    expected = stored("shown-evidence.json")
    assert (part_like(shown, expected), shown["notices"]) == (expected, [])
    for owner in [shown, *shown["gpus"]]:
        files = sorted((STORED / "state/evidence" / owner.get("uuid", "node")).glob("*_*.json"))
        assert owner["reports"] == list(map(stored, files)) != []


@pytest.mark.parametrize("command", ["check", "gate"])
def test_a_gpu_is_judged_by_its_stored_history_and_nothing_else_is_lost(node, command):
    node.describe({"gpus": 1, "sms": 2, "pcie_lanes": 8})
    verdict = node.check() if command == "check" else node.gate(gpus="0")
    assert ("pcie-width", "0") in verdict.having("warned")
    for name in ("history-v1.json", "logbook-v1.json"):
        before, after = stored(f"state/{name}"), json.loads((node.state / name).read_text())
        assert after["gpus"].keys() >= before["gpus"].keys()
        assert after["gpus"][uuid(0)] != before["gpus"][uuid(0)]
        assert part_like(after["gpus"][uuid(1)], before["gpus"][uuid(1)]) == before["gpus"][uuid(1)]


def test_fleet_shows_a_nodes_report():
    report = stored("reports/n1.json") | {"node": "gpu1", "time": int(time.time())}
    with running_fleet(1) as fleet:
        fleet.save(report)
        (shown,) = json.loads(output(fleet.cli("fleet", "--json")))["nodes"]
    labels = ("verdict", "driver", "gpuenv", "config")
    assert [shown[key] for key in labels] == [report[key] for key in labels]
    for gpu, before in zip(shown["gpus"], report["gpus"], strict=True):
        expected = {key: before[key] for key in ("uuid", "name", "serial", "gflops")}
        expected |= {"gpu": before["number"], "gb_per_s": before["bandwidth"], "faults": before["standing"]["faults"]}
        assert gpu.items() >= expected.items()
    texts = [result["text"] for owner in [report, *report["gpus"]] for result in owner["standing"]["findings"]]
    messages = "\n".join(problem["message"] for problem in shown["problems"])
    assert [text for text in [*texts, report["gate_action"]] if text not in messages] == []
