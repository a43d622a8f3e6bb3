"""The alert rules, in the real promtool, on metrics that the real gate wrote."""

import json
import re
import time

import pytest

from test.health.lone_node import LoneNode
from test.support import output_of
from tools import deps
from tools.files import write


@pytest.fixture(scope="module")
def promtool():
    return deps.dependency("prometheus") / "usr/bin/promtool"


@pytest.fixture
def rules(host):
    return host.prefix / "share/gpuenv/prometheus-alerts.yml"


def metrics_after(host, directory, *machines, **gate):
    """Of a node that was checked once in each of these states."""
    node = LoneNode(host, directory)
    node.configure(
        prometheus_file=directory / "gpuenv.prom", skip=["xid", "port-state", "port-errors", "nccl", "memory"], **gate
    )
    for machine in machines:
        node.describe({"memory_speed": 1000} | machine)
        node.gate(gpus="0", SLURMD_NODENAME="n1")
    return (directory / "gpuenv.prom").read_text()


def series(instance, metrics):
    """Held for two days, in promtool's time, which starts at 0."""
    for name, labels, value in re.findall(r"(?m)^(\w+)(?:\{(.*)\})? (\S+)$", metrics):
        start = int(value) - int(time.time()) if "timestamp" in name else value
        yield {"series": f'{name}{{instance="{instance}",{labels}}}', "values": f"{start}+0x600"}


def test_each_alert_fires_for_its_node_and_for_no_other(host, tmp_path, promtool, rules):
    bad = {"ecc_uncorrected": 1}
    nodes = {
        "healthy": [{}],
        "warned": [{"0.power_limit_w": 300}],
        "unchecked": [{"arch": 35}],
        "repeating": [bad, {}] * 3,
        "slow": [{"memory_speed": 700}],
        "failing": [{"name": 'A "quoted\\ name'} | bad],
    }
    metrics = {name: metrics_after(host, tmp_path / name, *states, mode="observe") for name, states in nodes.items()}
    metrics["drained"] = metrics_after(host, tmp_path / "drained", bad)
    for text in metrics.values():
        output_of(promtool, "check", "metrics", input=text)

    def case(nodes, when, firing):
        query = 'count by (alertname, instance) (ALERTS{alertstate="firing"})'
        samples = [
            {"labels": f'{{alertname="Gpuenv{alert}",instance="{node}"}}'.replace(',instance=""', ""), "value": 1}
            for alert, node in firing
        ]
        return {
            "interval": "5m",
            "input_series": [one for name, text in nodes.items() for one in series(name, text)],
            "promql_expr_test": [{"expr": query, "eval_time": when, "exp_samples": samples}],
        }

    firing = [("NodeFailing", "failing"), ("CheckWarned", "warned"), ("NodeUnchecked", "unchecked")]
    firing += [("RepeatOffender", "repeating"), ("SlowGpu", "slow"), ("NodeDrained", "drained")]
    three = dict.fromkeys("abc", metrics["failing"])
    cases = [
        case(metrics, "2h", firing),
        case({"a": metrics["healthy"]}, "25h", [("NodeSilent", "a")]),
        case(three, "20m", [("ManyNodesFailing", ""), *(("NodeFailing", name) for name in three)]),
    ]
    tests = {"rule_files": [str(rules)], "evaluation_interval": "5m", "tests": cases}
    assert "SUCCESS" in output_of(promtool, "test", "rules", write(tmp_path / "tests.yml", json.dumps(tests)))
    tested = {alert for alert, _ in firing} | {"NodeSilent", "ManyNodesFailing"}
    assert set(re.findall(r"alert: Gpuenv(\w+)", rules.read_text())) == tested
