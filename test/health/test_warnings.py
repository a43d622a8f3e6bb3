"""Faults that are judged by a threshold warn, and never drain."""

import pytest

from test.health.lone_node import OF_THE_REAL_MACHINE
from test.support import Like
from tools.simulated_node import uuid

# What is wrong with GPU 1 from the first day, the check that must notice, and what it must say.
FROM_THE_START = [
    ({"1.pcie_lanes": 1}, "pcie-width", "...only 1 of 16 lanes"),
    ({"nvlinks": 18, "1.nvlinks_up": 16}, "nvlink", "16 links ...other GPUs ...have 18"),
    ({"nvlinks": 18, "nvlinks_up": 17}, "nvlink", "17 of 18 links are up, but"),
    ({"1.ecc_on": 0}, "ecc-mode", "ECC is turned off"),
    ({"ecc_default": 0, "1.ecc_on": 0}, "ecc-mode", "ECC is turned off"),
    ({"1.used_mib": 20000}, "leaked-memory", "20000 of 81559 MiB ...no process"),
    ({"1.power_limit_w": 600}, "power-limit", "... 600 W...other GPUs ... 700 W"),
    ({"power_limit_w": 233}, "power-limit", "... 233 W...under half"),
    ({"1.fabric_health": 0xA9}, "fabric-health", "the fabric reports degraded bandwidth"),
    ({"1.fabric_health": 0xA6}, "fabric-health", "the fabric is recovering a route"),
    ({"loaded throttle": 0x80}, "load-throttle", "the clocks were throttled under load"),
]
# A counter's key, a rise that is harmless, one that is not, and the check.
COUNTERS = [
    ("ecc_corrected", 20, 500, "ecc-rate"),
    ("pcie_replays", 30, 500, "pcie-replays"),
    ("nvlink_crc_errors", 500, 1_000_000, "nvlink-errors"),
    ("nvlink_replays", 20, 500, "nvlink-errors"),
    ("nvlink_recoveries", 0, 1, "nvlink-errors"),
    ("slowdown_s", 7, 60, "slowdown"),
]
# What healthy machines really show.
HEALTHY = [
    {"pcie_lanes": 8},
    {"pcie_lanes": 1, "c2c_links": 10},
    {"nvlinks": 12, "nvlinks_up": 4},
    {"ecc_on": 0, "ecc_default": 0},
    {"power_limit_w": 400},
    {"1.slowdown_s": 7.3},
    {"used_mib": 30},
    {"used_mib": 20000, "c2c_links": 10},
    {"0.slices": 0, "0.nvlinks_up": 0, "0.fabric_status": 3, "2.slices": 0, "2.nvlinks_up": 0},
]


def warnings_in(verdict):
    assert verdict.status == 0
    return {item for item in verdict.having("warned") if item[0] not in OF_THE_REAL_MACHINE}


@pytest.mark.parametrize(("machine", "check", "words"), FROM_THE_START, ids=lambda value: str(value)[:40])
def test_a_fault_from_the_first_day_never_becomes_the_norm(node, machine, check, words):
    node.describe(machine | {"sms": 1})
    for _ in range(4):
        verdict = node.gate(gpus="1")
        assert warnings_in(verdict) == {(check, "1")}
    assert verdict.check(check, "1") == Like(f"warned: {words}...")
    assert verdict.item(check, "1")["next_step"]


@pytest.mark.parametrize("machine", HEALTHY, ids=str)
def test_a_healthy_machine_gets_no_warning(node, machine):
    node.describe(machine)
    assert [warnings_in(node.gate("--level", "passive", CUDA_VISIBLE_DEVICES=uuid(1), gpus="1")) for _ in range(2)] == [
        set()
    ] * 2


@pytest.mark.parametrize(("key", "harmless", "harmful", "check"), COUNTERS)
def test_a_counter_is_judged_by_its_rise_and_not_by_its_total(node, key, harmless, harmful, check):
    old = 5 * harmful
    node.set_uptime(100 * 86400)

    def warnings_at(count):
        node.describe({f"1.{key}": count})
        return warnings_in(node.gate("--level", "passive"))

    assert warnings_at(old) == warnings_at(old + harmless) == set()
    assert warnings_at(old + harmless + harmful) == {(check, "1")}
    assert warnings_at(old + harmless + harmful) == warnings_at(0) == set()


def test_a_storm_of_errors_is_noticed_without_any_history(node):
    node.set_uptime(3600)
    node.describe({"1.ecc_corrected": 100_000})
    assert node.gate("--level", "passive").check("ecc-rate", "1") == Like("warned: 100000 corrected ... 60 min")


def test_a_slowdown_that_all_gpus_share_is_not_out_of_line(node):
    for seconds in (1, 500):
        node.describe({"slowdown_s": seconds})
        assert warnings_in(node.gate("--level", "passive")) == set()


@pytest.mark.parametrize(
    ("machine", "check", "words"),
    [
        ({"1.compute_speed": 300}, "sm-speed", "arithmetic is too slow"),
        ({"1.pcie_lanes": 8}, "pcie-width", "... 8 lanes...usually has 16"),
        ({"ecc_on": 0, "ecc_default": 0}, "ecc-mode", "...turned off...on before"),
    ],
)
def test_a_fall_below_the_gpus_own_history_warns(node, machine, check, words):
    node.build_history()
    node.describe(machine)
    verdict = node.gate(gpus="1")
    assert warnings_in(verdict) == {(check, "1")}
    assert verdict.check(check, "1") == Like(f"warned: {words}...")


def test_slow_arithmetic_shows_against_siblings_without_any_history(node):
    node.describe({"1.compute_speed": 300})
    assert "other GPUs" in node.gate(gpus="0,1,2").check("sm-speed", "1")


def test_turning_a_check_off_turns_off_those_that_extend_it(node):
    node.describe({"sram_threshold": 1, "fabric_health": 0x9A})
    node.configure(skip=["ecc", "fabric-health"])
    verdict = node.gate()
    assert (verdict.outcome, verdict.check("ecc-sram", "0")) == ((0, "passed"), "skipped: ecc is listed in gate.skip")
