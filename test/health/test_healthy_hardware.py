"""Healthy hardware that looks ill gets no warning, and the fault that it resembles is still found."""

import os

import pytest

from test.health.lone_node import OF_THE_REAL_MACHINE
from test.support import HANG_LIMIT_S, Like
from tools.files import write
from tools.simulated_node import uuid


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


@pytest.mark.parametrize("not_ready", [{"once 0.fabric_state": 2}, {"once cuInit": 802}])
@pytest.mark.parametrize(("uptime", "status"), [(30, 0), (3600, 1)])
def test_just_after_the_boot_a_prolog_tries_again_if_the_fabric_is_not_ready(node, not_ready, uptime, status):
    node.set_uptime(uptime)
    node.describe({"sms": 1} | not_ready)
    assert node.gate(gpus="0").status == status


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


MESH = {"nvlinks": 12, "nvlink_group": 4, "fabric_state": 0}
PAIRS = MESH | {"nvlink_group": 2}
SWITCHES = {"nvlinks": 12}
MIG = {"2.slices": 1}


def passive(node, machine, gpu=3):
    node.describe(machine)
    return node.gate("--level", "passive", gpus=str(gpu), CUDA_VISIBLE_DEVICES=uuid(gpu))


@pytest.mark.parametrize("machine", [MESH, PAIRS], ids=["mesh", "pairs"])
@pytest.mark.parametrize("order", [(False, True, False), (True, False, True)], ids=["later", "from the start"])
def test_mig_on_a_neighbour_is_no_lost_link(node, machine, order):
    passive(node, machine, gpu=0)  # A sibling with all its links, also in the history.
    for has_mig in order:
        verdict = passive(node, machine | (MIG if has_mig else {}))
        assert (verdict.outcome, problems_in(verdict)) == ((0, "passed"), set())


def test_nor_does_it_lower_the_usual_number_of_links(node):
    for machine in [MESH, MESH | MIG, MESH | MIG]:
        assert passive(node, machine).status == 0
    assert passive(node, MESH | {"nvlinks_up": 8}).check("nvlink", "3") == Like("failed: 8 links ...usually has 12")


@pytest.mark.parametrize(
    ("before", "gpu", "up", "words"),
    [
        (MESH, 3, 6, "6 links ...usually has 8, without those to GPUs in MIG mode"),
        (MESH | MIG, 3, 6, "6 links ...usually has 8"),
        (PAIRS, 0, 0, "0 links ...usually has 12"),
        (SWITCHES, 0, 8, "8 links ...usually has 12"),
        (SWITCHES, 0, 0, "0 links ...usually has 12"),
    ],
)
def test_a_link_that_is_lost_beside_mig_still_fails(node, before, gpu, up, words):
    passive(node, before, gpu)
    verdict = passive(node, before | MIG | {"nvlinks_up": up}, gpu)
    assert verdict.check("nvlink", str(gpu)) == Like(f"failed: {words}...")


def test_mig_counts_on_a_neighbour_that_a_cgroup_hides_from_nvml(node):
    passive(node, PAIRS | {"gpus": 2}, gpu=0)
    driver = node.replace_directory("/proc/driver") / "nvidia"
    for minor, bus in enumerate(["1a", "2a"]):
        write(driver / f"gpus/0000:{bus}:00.0/information", f"Device Minor: \t {minor}\n")
    write(driver / "capabilities/gpu1/mig/gi0/access", "")
    assert problems_in(passive(node, PAIRS | {"gpus": 1, "1.slices": 1}, gpu=0)) == set()


@pytest.mark.parametrize("skip", [[], ["host-link"]], ids=str)
@pytest.mark.parametrize(
    ("lanes", "words"), [(16, "passed: ...16 of 16"), (8, "warned: ...usually has 16"), (2, "warned: ...only 2 of 16")]
)
def test_a_pcie_link_that_saves_power_is_judged_only_under_load(node, skip, lanes, words):
    node.configure(skip=skip)
    passive(node, {}, gpu=0)
    idle = {"sms": 1, "performance_state": 8, "pcie_lanes": 2}
    verdict = passive(node, idle, gpu=0)
    assert (verdict.outcome, verdict.check("pcie-width", "0")) == ((0, "passed"), Like("skipped: ...saving power"))
    node.describe(idle | {"loaded performance_state": 2, "loaded pcie_lanes": lanes})
    assert node.gate(gpus="0").check("pcie-width", "0") == Like(f"{words}...")


def test_the_host_link_is_measured_from_each_gpus_own_socket(node):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("one CPU cannot stand for two sockets")
    node.describe({"sms": 1, "0.near_cpu": cpus[0], "1.near_cpu": cpus[-1]})
    verdict = node.gate()
    assert [verdict.item("host-link", gpu)["measures"]["gb_per_s"] for gpu in "01"] == [pytest.approx(50, rel=0.1)] * 2


def test_where_that_socket_is_out_of_reach_the_link_has_another_usual_speed(node):
    node.describe({"sms": 1})
    node.build_history(gpus="0")
    far = {
        "sms": 1,
        "near_cpu": 1023,
    }  # The kernel refuses a CPU that does not exist, as it does one outside the cgroup.
    node.describe(far)
    for _ in range(3):
        assert node.gate(gpus="0").check("host-link", "0") == Like("passed: ...not next to the GPU")
    node.describe(far | {"host_speed": 12})
    assert node.gate(gpus="0").check("host-link", "0") == Like("warned: bandwidth is too low...")


@pytest.mark.parametrize(
    "line", ["NCCL_NET=IB", "NCCL_MNNVL_ENABLE=1", "NCCL_GRAPH_FILE=/opt/graph.xml", "NCCL_ALGO=CollnetDirect"]
)
def test_what_nccl_conf_asks_of_jobs_does_not_keep_the_gates_nccl_from_running(node, line):
    conf = write(node.replace_directory("/etc") / "nccl.conf", f"{line}\n")
    node.describe({"sms": 1})
    assert node.gate().check("nccl").startswith("passed")
    assert (conf.read_text(), node.log("shm")) == (f"{line}\n", ["empty"])
    assert node.check(CUDA_VISIBLE_DEVICES="0,1").check("nccl").startswith("warned")  # It runs as a job would.


@pytest.mark.parametrize("algorithms", ["Ring,Tree", "^NVLS"])
def test_what_it_avoids_is_still_avoided(node, algorithms):
    settings = f"NCCL_GRAPH_FILE=/opt/graph.xml\nNCCL_NVLS_ENABLE=0\nNCCL_ALGO={algorithms}\n"
    write(node.replace_directory("/etc") / "nccl.conf", settings)
    node.describe({"sms": 1, "ncclCommInitAll": 1, "needs_nvls": 1})
    assert node.gate().check("nccl").startswith("passed")
    assert node.log("algorithms") == [algorithms]
