"""Healthy hardware that looks ill gets no warning, and the fault that it resembles is still found."""

import pytest

from test.health.lone_node import OF_THE_REAL_MACHINE
from test.support import HANG_LIMIT_S, Like
from tools.files import write


def problems_in(verdict):
    found = verdict.having("warned") | verdict.having("failed")
    return {item for item in found if item[0] not in OF_THE_REAL_MACHINE}


def health_check(node, *options):
    return node.run("gate", *options, env={}).returncode


def test_a_job_just_after_the_boot_waits_for_the_fabric_manager(node):
    node.set_uptime(30)
    node.describe({"sms": 1, "fabric_wait_s": HANG_LIMIT_S + 2})
    verdict = node.gate_with_a_hang(gpus="0")
    assert (verdict.outcome, problems_in(verdict)) == ((0, "passed"), set())


@pytest.mark.parametrize("call", ["cuInit", "cuDevicePrimaryCtxRetain"])
@pytest.mark.parametrize(("uptime", "status"), [(30, 0), (3600, 1)])
def test_error_919_drains_only_once_the_fabric_manager_has_had_time_to_start(node, call, uptime, status):
    node.set_uptime(uptime)
    node.describe({call: 919})
    assert health_check(node) == status


def test_a_health_check_just_after_the_boot_does_not_drain_however_long_cuinit_waits(node):
    node.set_uptime(30)
    node.describe({"fabric_wait_s": 300})
    assert health_check(node, "--timeout", str(HANG_LIMIT_S)) == 0


@pytest.mark.parametrize(
    ("has_switches", "uptime", "words"),
    [(False, 30, "hung"), (True, 3600, "the fabric manager may not be running: ...hung")],
)
def test_at_other_times_and_without_a_fabric_a_hang_gets_no_more_time(node, has_switches, uptime, words):
    node.set_uptime(uptime)
    if has_switches:  # Before Hopper, nothing else shows them.
        write(node.replace_directory("/proc/driver") / "nvidia-nvswitch/devices/0000:c4:00.0/information", "")
    node.describe({"fabric_state": 0, "cuInit": "hang"})
    verdict = node.gate_with_a_hang()
    assert (verdict.status, verdict.check("driver")) == (1, Like(f"failed: {words} for {HANG_LIMIT_S} s"))


def test_all_of_36_nvlinks_are_checked(node):
    node.describe({"nvlinks": 36})
    assert node.gate("--level", "passive").check("nvlink", "1") == "passed: 36 of 36 links are up"
    node.describe({"nvlinks": 36, "0.nvlinks_up": 34, "1.nvlink_recoveries": 1})
    verdict = node.gate("--level", "passive")
    assert (verdict.status, problems_in(verdict)) == (1, {("nvlink", "0"), ("nvlink-errors", "1")})
