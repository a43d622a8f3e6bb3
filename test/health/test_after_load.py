"""The error counters are read again after the kernels."""

import pytest

from test.support import Like


@pytest.mark.parametrize(
    ("key", "value", "check", "outcome"),
    [
        ("ecc_uncorrected", 1, "ecc", "failed: 1 uncorrected ECC ...found after"),
        ("remap_pending", 1, "remap", "failed: ...waiting for a reset...found after"),
        ("recovery_action", 1, "recovery", "failed: ...a GPU reset"),
        ("sram_threshold", 1, "ecc-sram", "failed: uncorrected SRAM errors"),
        ("ecc_corrected", 43, "ecc-rate", "warned: corrected ECC ...by 3 while"),
        ("pcie_replays", 90, "pcie-replays", "warned: PCIe replays rose by 50 while"),
        ("pcie_replays", 41, "pcie-replays", "passed"),
        ("nvlink_replays", 90, "nvlink-errors", "warned: NVLink replays rose by 50 while"),
        ("nvlink_recoveries", 1, "nvlink-errors", "warned: NVLink recoveries rose by 1 while"),
    ],
)
def test_what_the_load_brings_out_is_in_the_same_report(node, key, value, check, outcome):
    before = dict.fromkeys(("ecc_corrected", "pcie_replays", "nvlink_replays"), 40)
    node.describe(before | {"sms": 1, f"loaded 1.{key}": value})
    verdict = node.gate(gpus="1")
    assert verdict.check(check, "1") == Like(f"{outcome}...")
    assert verdict.report["drain"] == outcome.startswith("failed")


def test_a_trial_that_hangs_does_not_hide_it(node):
    node.describe({"loaded 1.ecc_uncorrected": 1, "compute_bf16": "hang"})
    assert node.gate_with_a_hang().having("failed") == {("ecc", "1")}


def test_nor_does_a_wrong_result(node):
    node.describe({"loaded ecc_uncorrected": 1, "bad_part": "fp32", "bad_sm": 1})
    assert node.gate(gpus="0").having("failed") == {("sm-fp32", "0"), ("ecc", "0")}
