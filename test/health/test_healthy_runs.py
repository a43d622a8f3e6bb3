"""Healthy GPUs are never drained, although their measurements are noisy."""

import random
from concurrent.futures import ThreadPoolExecutor

from test.health.lone_node import OF_THE_REAL_MACHINE, LoneNode

SPEEDS = {"memory_speed": 3000, "host_speed": 50, "peer_speed": 350}
ALLOCATIONS = ["0", "1", "2", "3", "0", "1", "2", "3", "0,1", "2,3"]


def noisy_runs(node, seed, runs, slowest=0.72):
    """Each run has its own speeds. In one run of twenty, the first probe also meets a stall, far below the limit."""
    draw = random.Random(seed)
    for run in range(runs):
        machine = {"sms": 1, "memory_mib": 1.5, "pcie_replays": 150 + run // 10, "ecc_corrected": run // 10}
        for gpu in range(4):
            machine |= {f"{gpu}.{key}": usual * draw.uniform(slowest, 1.1) for key, usual in SPEEDS.items()}
            machine[f"{gpu}.compute_speed"] = 500 * draw.uniform(0.82, 1)
        if run > 20 and draw.random() < 0.05:
            machine |= {f"once {gpu}.memory_speed": 900 for gpu in range(4)}
        node.describe(machine)
        yield node.gate(gpus=ALLOCATIONS[run % len(ALLOCATIONS)])


def test_a_thousand_healthy_runs_drain_nothing(host, tmp_path):
    nodes = [LoneNode(host, tmp_path / name) for name in "ab"]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda seed: list(noisy_runs(nodes[seed], seed, 500)), range(2))
    verdicts = first + second
    assert {verdict.outcome for verdict in verdicts} == {(0, "passed")}
    assert {check for verdict in verdicts for check, _ in verdict.having("warned")} <= OF_THE_REAL_MACHINE
    messages = [item["message"] for verdict in verdicts for item in verdict.report["checks"]]
    assert sum(message.endswith("in a second measurement") for message in messages) > 20
    assert (nodes[0].state / "history-v1.json").stat().st_size < 24_000


def test_the_same_runs_do_drain_with_somewhat_more_noise(node):
    assert any(verdict.status == 1 for verdict in noisy_runs(node, 0, 200, slowest=0.45))
