"""What only the level `deep` finds."""

import itertools

import pytest

from test.support import Like


def deep(node, gpus="0,1"):
    return node.gate("--level", "deep", "--duration", "0.01", gpus=gpus)


@pytest.fixture(autouse=True)
def without_stress(node):
    node.configure(skip="stress")


def test_every_pair_of_gpus_is_tried(node):
    node.describe({"sms": 1, "0.peer_corrupts_to": 2})
    assert node.gate(gpus="0,1,2,3").outcome == (0, "passed")
    verdict = deep(node, "0,1,2,3")
    pairs = {
        (item["gpu"], item["peer"]): item["status"] for item in verdict.report["checks"] if item["id"] == "peer-pairs"
    }
    assert pairs == dict.fromkeys(itertools.permutations("0123", 2), "passed") | {("0", "2"): "failed"}
    assert (verdict.status, verdict.item("peer-pairs", "0", peer="2")["subject"]) == (1, "pair")


def test_nccls_bandwidth_is_compared_with_that_of_the_same_gpus(node):
    for _ in range(3):
        assert deep(node).check("nccl-bandwidth") == Like("...GB/s of bus bandwidth ...over 2 GPUs...")
    node.describe({"nccl_slowdown": 5})
    verdict = deep(node)
    assert (verdict.status, verdict.check("nccl-bandwidth")[:28]) == (0, "warned: bandwidth is too low")
    assert deep(node, "2,3").check("nccl-bandwidth").startswith("passed")
    assert deep(node, "2").check("nccl-bandwidth") == "skipped: there is no second GPU"


def test_the_large_all_reduce_is_verified_and_only_warns(node):
    node.describe({"corrupt": "ncclAllReduce", "corrupt_from_bytes": 600_000, "memory_mib": 8})
    verdict = deep(node)
    assert (verdict.status, verdict.check("nccl")[:6]) == (0, "passed")
    assert verdict.check("nccl-bandwidth") == Like("warned: 3 words ...wrong ...large all-reduce...")
