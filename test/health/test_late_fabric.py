"""A fabric that is still starting drains no node. One that has failed, or never starts, does."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from test.support import HANG_LIMIT_S, Like
from tools.cluster import wait_until
from tools.files import write

NOT_READY = {"sms": 1, "cuInit": 802, "fabric_state": 2}
PASSIVE = ("--level", "passive")


def start_fabric_manager(node, seconds_ago=0):
    if not hasattr(node, "own_run"):
        node.own_run = node.replace_directory("/run")
    started = time.time() - seconds_ago
    os.utime(write(node.own_run / "nvidia-fabricmanager/nv-fabricmanager.pid", "1\n"), (started, started))


def health_check(node):
    return node.run("gate", *PASSIVE, env={}).returncode


@pytest.mark.parametrize("after", ["a boot", "a restart of the fabric manager"])
def test_a_prolog_waits_longer_than_its_timeout_and_then_checks_the_gpus(node, after):
    node.set_uptime(30 if after == "a boot" else 3600)
    if after != "a boot":
        start_fabric_manager(node)
    node.describe(NOT_READY)
    with ThreadPoolExecutor() as pool:
        prolog = pool.submit(node.gate_with_a_hang, gpus="0")
        tries = HANG_LIMIT_S // 2 + 3  # They are two seconds apart.
        wait_until(lambda: prolog.done() or len(node.log("cuInit")) >= tries, "the timeout to pass")
        write(node.directory / "ready.txt", "sms 1\n").replace(node.directory / "machine.txt")
    assert (prolog.result().outcome, ("memory", "0") in prolog.result().having("passed")) == ((0, "passed"), True)


def test_a_job_starts_if_slurm_allows_the_prolog_no_more_time(node):
    node.set_uptime(30)
    write(node.slurm_conf, "PrologEpilogTimeout=12")
    node.describe(NOT_READY)
    verdict = node.gate("--timeout", "1")
    assert verdict.outcome in {(0, "failed"), (0, "unchecked")}


def test_an_epilog_does_not_drain_for_it(node):
    node.set_uptime(30)
    node.describe(NOT_READY)
    verdict = node.gate_with_a_hang(*PASSIVE, SLURM_SCRIPT_CONTEXT="epilog_slurmd")
    assert (verdict.outcome, verdict.stderr) == ((0, "failed"), Like("...not drained...still starting..."))


def test_a_fabric_that_never_starts_drains_the_node_when_the_ten_minutes_are_over(node):
    node.set_uptime(594)
    node.describe(NOT_READY)
    assert node.gate(*PASSIVE).outcome == (1, "failed")


@pytest.mark.parametrize("fault", [{"fabric_status": 999}, {"1.fabric_status": 3}, NOT_READY | {"ecc_uncorrected": 1}])
def test_a_registration_that_has_failed_or_another_fault_gets_no_ten_minutes(node, fault):
    node.set_uptime(30)
    node.describe(fault)
    assert node.gate_with_a_hang(*PASSIVE).outcome == (1, "failed")


@pytest.mark.parametrize(("seconds_ago", "status"), [(30, 0), (700, 1), (-700, 1)])
def test_only_a_recent_restart_counts(node, seconds_ago, status):
    node.set_uptime(3600)
    start_fabric_manager(node, seconds_ago)
    node.describe(NOT_READY)
    assert health_check(node) == status


@pytest.mark.parametrize(("was_ready", "status"), [(False, 1), (True, 0)])
def test_a_fabric_manager_that_keeps_restarting_gets_ten_minutes_in_all(node, was_ready, status):
    def check_at(uptime, machine):
        node.set_uptime(uptime)
        node.wrapper += ["/bin/sh", "-c", f'mount --bind {node.own_run} /run && exec "$@"', "sh"]
        node.describe(machine)
        return health_check(node)

    start_fabric_manager(node)
    assert [check_at(3600, NOT_READY), check_at(3900, {} if was_ready else NOT_READY)] == [0, 0]
    assert check_at(4500, NOT_READY) == status
