"""What is unusual, but no fault of the node, never drains it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from test.support import HANG_LIMIT_S, Like
from tools.files import write
from tools.simulated_node import uuid

# What is odd, and what one check must say of it.
ODDITIES = [
    ({"1.process": 4242}, "context", "1", "skipped: ...busy...no kernel"),
    ({"1.process": 4242, "1.throttle": 0x20}, "throttle", "1", "warned: the clocks are throttled: too hot"),
    ({"1.graphics_process": 4242}, "processes", "1", "warned: in use by process 4242"),
    ({"cuInit": 46, "1.process": 4242}, "driver", None, "skipped: the GPU is busy"),
    ({"1.cuDevicePrimaryCtxRetain": 46, "nvmlInit": 9}, "context", "1", "skipped: the GPU is busy"),
    ({"recovery_action": 8}, "recovery", "1", "warned: ...recovery action 8"),
    ({"fabric_status": 3}, "fabric", "1", "skipped: ...no NVSwitch fabric"),
    ({"1.cuMemAlloc": 2}, "context", "1", "skipped: the GPU is busy"),
    ({"1.largest_allocation": 16000}, "memory", "1", "skipped: the GPU is busy"),
    ({"cuInit": 2}, "driver", None, "skipped: ...the host is busy"),
    ({"compute_mode": 2}, "context", "1", "skipped: its compute mode is Prohibited"),
    ({"arch": 35}, "context", "1", "skipped: ...kernels are incompatible"),
    ({"arch": 61}, "sm-tensor", "1", "skipped: ...no FP16 tensor cores"),
    ({"arch": 130}, "sm-tensor", "1", "passed"),
    ({"largest_allocation": 100_000}, "memory", "1", "passed"),
    ({"unallocatable": 0.3}, "memory", "1", "warned: 1 MiB ...correctly...only"),
    ({"integrated": 1}, "memory", "1", "skipped: this GPU shares the host's memory"),
    ({"reachable_sms": 1, "sms": 2}, "sm-integer", "1", "warned: ...only 1 of 2 SMs"),
    ({"bad_part": "fp32"}, "sm-fp32", "1", "warned: every SM ...same unexpected"),
    ({"ecc_corrected": 900, "ecc_uncorrected_ever": 3}, "ecc", "1", "passed"),
    ({"nvmlDeviceGetTotalEccErrors": 3}, "ecc", "1", "skipped: ...does not report"),
    ({"rows_corrected": 2, "rows_uncorrected": 1}, "remap", "1", "passed: 3 rows remapped"),
    ({"old_fields": 1}, "recovery", "1", "skipped"),
    ({"throttle": 0x1 | 0x2 | 0x4}, "throttle", "1", "passed"),
    ({"brief_throttle": 0x8}, "throttle", "1", "passed"),
    ({"nvlinks": 0, "fabric_state": 0}, "nvlink", "1", "skipped: this GPU has no NVLink"),
    ({"1.nvlinks_up": 0}, "nvlink", "1", "warned: 0 links ...other GPUs ...have 4"),
    ({"1.pcie_lanes": 4, "1.host_speed": 12}, "host-link", "1", "passed"),
    ({"1.name": "A slower model", "1.memory_speed": 300}, "memory-bandwidth", "1", "passed"),
    ({"peer_access": 0}, "peer", "1", "skipped: to GPU 0: ...no peer-to-peer"),
    ({"nvmlInit": 9}, "ecc", "1", "skipped: NVML is not available"),
    ({"ncclCommInitAll": 1}, "nccl", None, "warned: ncclCommInitAll in"),
    ({"ncclCommInitAll": "crash"}, "nccl", None, "warned: ...killed by signal 6"),
    ({"once 1.verify_memory": "crash"}, "memory", "1", "passed"),
]


@pytest.mark.parametrize(("machine", "check", "gpu", "words"), ODDITIES, ids=lambda value: str(value)[:40])
def test_an_oddity_is_reported_for_what_it_is(node, machine, check, gpu, words):
    node.describe(machine)
    verdict = node.gate()
    assert verdict.check(check, gpu) == Like(f"{words}...")
    assert (verdict.status, verdict.having("failed")) == (0, set())


def test_a_hang_that_disabling_p2p_cures_says_so_and_the_partitions_setting_avoids_it(node):
    node.describe({"ncclAllReduce": "hang", "needs_p2p": 1})
    verdict = node.gate_with_a_hang()
    assert verdict.status == 0
    assert verdict.check("nccl") == Like(f"warned: hung for {HANG_LIMIT_S} s...works with NCCL_P2P_DISABLE=1...")
    node.configure(partitions=[{"match": "gpu", "env": {"default": {"NCCL_P2P_DISABLE": "1"}}}])
    assert node.gate(SLURM_JOB_PARTITION="gpu").check("nccl").startswith("passed")


@pytest.mark.parametrize(
    ("machine", "check", "words"),
    [
        ({"once 1.memory_speed": 500}, "memory-bandwidth", "passed"),
        ({"1.memory_speed": 500, "throttle": 0x2}, "memory-bandwidth", "warned: bandwidth is too low"),
        ({"1.peer_speed": 10, "nvlink_path": 5}, "peer", "warned: bandwidth is too low"),
        ({"1.memory_speed": 500, "process": 9, "once process": 0}, "memory-bandwidth", "warned: bandwidth is too low"),
        ({"1.host_speed": 10}, "host-link", "warned: bandwidth is too low"),
        ({"1.serial": 9, "name": "A replacement", "nvlinks": 2, "0.nvlinks": 4}, "nvlink", "warned"),
    ],
)
def test_passing_slowness_a_shared_switch_and_a_new_card_do_not_drain(node, machine, check, words):
    node.build_history()
    node.describe(machine)
    verdict = node.gate()
    assert (verdict.status, verdict.check(check, "1")[: len(words)]) == (0, words)


@pytest.mark.parametrize("library", ["libnvidia-ml.so.1", "libnccl.so.2", "libcuda.so.1"])
def test_a_file_in_the_library_path_that_does_not_load_is_the_configs_fault(node, library):
    (node.directory / library).write_text("not a library")
    verdict = node.gate()
    assert verdict.status == 0
    assert any(str(node.directory / library) in item["message"] for item in verdict.report["checks"])


@pytest.mark.parametrize("config", ["{", None])
def test_an_unreadable_config_never_drains_and_nothing_counts_as_passed(node, config):
    node.describe({"ecc_uncorrected": 1})
    node.config.write_text(config) if config else node.config.unlink()
    verdict = node.gate()
    assert (verdict.status, verdict.report["verdict"]) == (0, "unchecked")
    assert str(node.config) in verdict.stderr


@pytest.mark.parametrize(
    ("mistake", "status"),
    [
        ({"profiles": {"p": {"cdua": "/x"}}}, 1),
        ({"profiles": {"p": {"cdua": "/x"}}, "partitions": {"match": "gpu", "default": "p"}}, 1),
        ({"partitions": {"match": "gpu", "gpu": {"arch": "A100"}}}, 1),
        ({"partitions": {"match": "other", "gate": {"mode": "obsreve"}}}, 1),
        ({"partitions": {"match": "gpu", "gate": {"mode": "obsreve"}}}, 0),
        ({"gate": {"mode": "enforec"}}, 0),
        ({"gate": {"skpi": "ecc"}, "partitions": {"match": "gpu", "gate": {"mode": "enforce"}}}, 0),
    ],
)
def test_only_an_error_in_its_own_settings_makes_the_gate_observe(node, mistake, status):
    node.describe({"ecc_uncorrected": 1})
    write(node.directory / "conf.d/mistake.json", json.dumps(mistake))
    verdict = node.gate("--level", "passive", SLURM_JOB_PARTITION="gpu")
    assert verdict.outcome == (status, "failed")
    assert ("mistake.json:1" in verdict.stderr) == (status == 0)


def test_the_paths_between_gpus_are_not_tried_while_the_profile_that_may_avoid_them_is_broken(node):
    mistake = {"profiles": {"p": {"evn": {}}}, "partitions": {"match": "gpu", "default": "p"}}
    write(node.directory / "conf.d/mistake.json", json.dumps(mistake))
    verdict = node.gate(SLURM_JOB_PARTITION="gpu")
    assert {item["status"] for item in verdict.report["checks"] if item["id"] in ("peer", "nccl")} == {"skipped"}
    assert ("memory", "0") in {(name, str(gpu)) for name, gpu in verdict.having("passed")}


def test_a_mistake_in_the_prolog_script_never_drains(node):
    for options in (["--levle", "quick"], ["--level", "thorough"]):
        result = node.run("gate", *options, env={})
        assert result.returncode == 0
        assert result.stderr.startswith("gpuenv: ")


def test_an_nccl_that_is_slow_to_start_is_named_and_does_not_drain(node):
    node.describe({"ncclCommInitAll": "hang"})
    verdict = node.gate_with_a_hang()
    assert (verdict.status, verdict.check("nccl")) == (0, Like(f"warned: hung for {HANG_LIMIT_S} s while starting;..."))


def test_no_user_can_reach_the_sockets_of_the_gates_nccl(node):
    node.enter_namespace()
    node.gate()
    (network,) = node.log("network")
    assert network != str(Path("/proc/self/ns/net").readlink())


def test_no_user_can_fill_the_shared_memory_of_the_gates_nccl(node):
    shared = write(node.replace_directory("/dev/shm") / "a users file", "")
    node.gate()
    assert (node.log("shm"), shared.exists()) == (["empty"], True)


@pytest.mark.parametrize(
    ("machine", "uptime", "status"),
    [({"cuInit": 802}, 30, 0), ({"cuInit": 802}, 3600, 1), ({"1.fabric_state": 2}, 30, 0), ({"cuInit": 803}, 30, 1)],
)
def test_a_health_check_gives_the_fabric_manager_time_to_start(node, machine, uptime, status):
    node.set_uptime(uptime)
    node.describe(machine)
    assert node.run("gate", env={}).returncode == status
    node.set_uptime(3600)
    assert node.gate().status == 1


def test_driver_470s_list_of_processes_is_read(node):
    node.hide_function("libnvidia-ml.so.1", "nvmlDeviceGetComputeRunningProcesses_v3")
    node.describe({"1.process": 4242})
    assert (node.gate().check("processes", "1"), node.log("context")) == ("warned: in use by process 4242", [uuid(0)])


@pytest.mark.parametrize(
    ("user", "verdict", "words"),
    [
        (0, "passed", "passed: no other process uses the GPU"),
        (1000, "unchecked", "skipped: a desktop session uses the GPU"),
    ],
)
def test_a_display_server_is_no_warning_and_only_a_users_makes_the_gpu_busy(node, user, verdict, words):
    if os.getuid() != 0:
        pytest.skip("only root can start a process as another account")
    with subprocess.Popen("/usr/lib/xorg/Xorg", executable="/bin/cat", stdin=subprocess.PIPE, user=user) as server:
        node.describe({"graphics_process": server.pid, "used_mib": 2000})
        found = node.gate()
    assert (found.outcome, found.check("processes", "0")) == ((0, verdict), words)
    assert found.check("leaked-memory", "0") == "skipped: a process uses the GPU"


def test_gpus_that_are_slow_to_start_without_persistence_mode_do_not_drain(node):
    node.describe({"start_s": 2.5})
    write(node.directory / "gres.conf", "Name=gpu File=/dev/nvidia[0-3]")
    assert node.gate("--timeout", "8", "--level", "passive").outcome == (0, "passed")


@pytest.mark.parametrize("level", ["NVL", "pix", "2", "LOC"])
@pytest.mark.parametrize("place", ["partition", "default profile", "nccl.conf"])
def test_peer_copies_over_pcie_are_left_out_where_the_site_has_turned_them_off(node, level, place):
    env = {"env": {"set": {"NCCL_P2P_LEVEL": level}}}
    rules = {"partition": env, "default profile": {"default": "p", "profiles": {"p": env}}}
    node.configure(partitions=[{"match": "gpu"} | rules.get(place, {})])
    if place == "nccl.conf":
        write(node.replace_directory("/etc") / "nccl.conf", f"# For ACS\nNCCL_P2P_LEVEL={level}\nNCCL_P2P_LEVEL=SYS\n")
    node.describe({"sms": 1, "peer_corrupts": 1, "nvlink_path": 5})
    assert node.gate(SLURM_JOB_PARTITION="gpu").outcome == (0, "passed")
    node.describe({"sms": 1, "peer_corrupts": 1})
    assert node.gate(SLURM_JOB_PARTITION="gpu").status == (0 if level == "LOC" else 1)
