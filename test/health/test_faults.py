"""Each fault of a node is caught, named and drained for."""

import os
import re
import signal

import pytest

from test.support import HANG_LIMIT_S, Like
from tools.simulated_node import uuid

# What is wrong, the check that must find it, on which GPU, and what it must say.
FAULTS = [
    ({"1.stuck_one_at": 0.05}, "memory", "1", r"1 word read back wrong, first at 0x[0-9a-f]+ \(bits 0x10+\)"),
    ({"1.stuck_zero_at": 0.5}, "memory", "1", "1 word read back wrong"),
    ({"1.stuck_one_at": 0.95}, "memory", "1", "1 word read back wrong"),
    ({"1.aliased_at": 0.7}, "memory", "1", r"\d{4} words read back wrong, first at 0x[0-9a-f]+ \(also 0x"),
    ({"1.copy_corrupts": 1}, "memory-bandwidth", "1", "1 word read back wrong"),
    *[
        ({"1.bad_part": part, "1.bad_sm": 2}, f"sm-{part}", "1", "wrong answer .*1 of 4 SMs: SM 2$")
        for part in ("integer", "fp32", "fp64", "shared", "tensor")
    ],
    ({"sms": 6, "blocks_in_a_row": 16, "1.bad_part": "fp32", "1.bad_sm": 5}, "sm-fp32", "1", "SM 5$"),
    ({"1.host_corrupts": 1}, "host-link", "1", "copy to the host and back"),
    ({"1.peer_corrupts": 1}, "peer", "1", "to GPU 0: 1 word .*wrong.* copy"),
    ({"corrupt": "ncclAllReduce"}, "nccl", None, r"all-reduce .*1 of \d+ .*GPU 0"),
    ({"corrupt": "ncclAllGather"}, "nccl", None, "all-gather left 1 of"),
    ({"1.ecc_uncorrected": 2}, "ecc", "1", "2 uncorrected ECC errors"),
    ({"1.remap_pending": 1}, "remap", "1", "waiting for a reset to be remapped"),
    ({"1.remap_failed": 1}, "remap", "1", "could not be remapped"),
    ({"nvmlDeviceGetRemappedRows": 3, "1.retirement_pending": 1}, "remap", "1", "to be retired"),
    ({"1.recovery_action": 1}, "recovery", "1", "asks for a GPU reset"),
    ({"1.recovery_action": 5}, "recovery", "1", "IMEX domain"),
    ({"1.recovery_action": 6}, "recovery", "1", "a reset of the PCIe bus"),
    ({"1.recovery_action": 7}, "recovery", "1", "a reboot of the whole system"),
    ({"1.sram_threshold": 1}, "ecc-sram", "1", "NVIDIA's threshold"),
    ({"1.fabric_status": 3}, "fabric", "1", "other GPUs of this model are registered"),
    ({"1.fabric_health": 0x9A}, "fabric-health", "1", "an unhealthy route"),
    ({"1.fabric_health": 0x4AA}, "fabric-health", "1", "an incorrect configuration"),
    ({"1.cuDevicePrimaryCtxRetain": 46}, "context", "1", "although no process uses it"),
    ({"cuInit": 46}, "driver", None, "although no process uses it"),
    ({"1.verify_memory": 226}, "memory", "1", r"\(226\)"),
    ({"1.throttle": 0x8 | 0x40}, "throttle", "1", "hardware slowdown, thermal brake"),
    ({"1.throttle": 0x20}, "throttle", "1", "too hot"),
    ({"1.throttle": 0x80 | 0x4}, "throttle", "1", "throttled: power brake$"),
    ({"1.fabric_state": 2}, "fabric", "1", "has not registered"),
    ({"1.fabric_status": 999}, "fabric", "1", "NVML error 999"),
    ({"1.lost": 1}, "present", "1", "GPU is lost"),
    ({"gpus": 1}, "present", "1", "driver's list .*has 1"),
    ({"1.nvmlDeviceGetTotalEccErrors": 16}, "ecc", "1", "NVML error 16"),
    ({"nvmlInit": 18}, "driver", None, "different versions"),
    ({"cuInit": 803}, "driver", None, "different versions"),
    ({"cuInit": 802}, "driver", None, "the fabric manager is not running"),
    ({"cuInit": 999}, "driver", None, "the driver does not start"),
    ({"nvmlInit": 9, "cuInit": 100}, "present", "1", "CUDA does not show it"),
    ({"1.cuDevicePrimaryCtxRetain": 214}, "context", "1", "CUDA_ERROR_ECC_UNCORRECTABLE"),
    ({"1.compute_fp32": 700}, "sm-fp32", "1", "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ({"gpus": 2, "cuInit": "crash"}, "driver", None, "killed by signal 6"),
    ({"1.cuMemcpyPeerAsync": "crash"}, "peer", "1", "killed by signal 6"),
]

HANGS = [
    ("nvmlInit", "driver", None),
    ("cuInit", "driver", None),
    ("1.nvmlDeviceGetTotalEccErrors", "ecc", "1"),
    ("1.cuDevicePrimaryCtxRetain", "context", "1"),
    ("1.verify_memory", "memory", "1"),
    ("1.cuMemcpyDtoDAsync", "memory-bandwidth", "1"),
    ("1.compute_tensor", "sm-tensor", "1"),
    ("1.cuMemAllocHost", "host-link", "1"),
    ("1.cuMemcpyPeerAsync", "peer", "1"),
    ("ncclAllGather", "nccl", None),
]


@pytest.mark.parametrize(("machine", "check", "gpu", "words"), FAULTS, ids=lambda value: str(value)[:40])
def test_a_fault_is_named_and_drains(node, machine, check, gpu, words):
    if check == "driver" or check.startswith("fabric"):
        node.leave_the_boot_behind()
    node.describe(machine)
    verdict = node.gate()
    assert re.search(f"^failed: .*{words}", verdict.check(check, gpu))
    assert verdict.status == 1
    assert verdict.report["drain"]
    assert verdict.report["verdict"] == "failed"
    assert all(item["next_step"] for item in verdict.report["checks"] if item["status"] == "failed")
    if all(key.startswith("1.") for key in machine):
        assert verdict.having("failed") == {(check, gpu)}


@pytest.mark.parametrize(("call", "check", "gpu"), HANGS)
def test_a_hang_is_put_down_to_its_stage_and_what_did_not_run_has_not_passed(node, call, check, gpu):
    node.describe({call: "hang"})
    verdict = node.gate_with_a_hang()
    assert verdict.check(check, gpu).startswith(f"failed: hung for {HANG_LIMIT_S} s")
    assert (verdict.status, verdict.having("failed")) == (1, {(check, gpu)})
    assert ("nccl", None) not in verdict.having("passed")


def test_a_probe_that_cannot_be_killed_is_left_behind(node):
    node.describe({"cuInit": "wedge"})
    verdict = node.gate_with_a_hang()
    (probe,) = node.log("wedged")
    os.kill(int(probe), signal.SIGKILL)  # Raises unless it outlived the verdict.
    assert (verdict.status, verdict.check("driver")) == (1, f"failed: hung for {HANG_LIMIT_S} s")


def test_a_missing_driver_under_an_allocated_gpu_drains(node):
    if "libcuda.so.1" in os.popen("/sbin/ldconfig -p").read():
        pytest.skip("this machine has a real driver, which the probe would find")
    node.configure(library_path=[])
    verdict = node.gate()
    assert verdict.status == 1
    assert verdict.check("driver").startswith("failed: no CUDA driver: libcuda.so.1")
    assert node.check().status == 3


def test_on_one_gpu_nccl_sends_to_itself_and_the_result_is_verified(node):
    assert "all-gather and send correct over 1 rank" in node.gate(gpus="2").check("nccl")
    node.describe({"corrupt": "ncclRecv"})
    assert "send to itself left 1 of" in node.gate(gpus="3").check("nccl")


@pytest.mark.parametrize(
    ("machine", "check", "words"),
    [
        ({"1.memory_speed": 1000}, "memory-bandwidth", "but this GPU usually reaches"),
        ({"1.host_speed": 12, "1.pcie_lanes": 4}, "host-link", "but this GPU usually reaches"),
        ({"1.peer_speed": 80}, "peer", "but this GPU usually reaches"),
        ({"1.nvlinks_up": 3}, "nvlink", "3 links ...usually has 4"),
        ({"1.nvlinks_up": 0}, "nvlink", "0 links are up"),
    ],
)
def test_a_gpu_that_falls_below_its_own_history_drains_each_time(node, machine, check, words):
    node.build_history()
    node.describe(machine)
    for _ in range(5):
        verdict = node.gate()
        assert (verdict.status, verdict.having("failed")) == (1, {(check, "1")})
    assert verdict.check(check, "1") == Like(f"...{words}...")
    assert check == "nvlink" or verdict.check(check, "1").endswith("in a second measurement")


def test_slow_memory_shows_against_siblings_without_any_history(node):
    node.describe({"1.memory_speed": 1000})
    assert "other GPUs" in node.gate(gpus="0,1,2").check("memory-bandwidth", "1")


def test_deep_finds_a_fault_that_comes_only_under_load_and_shows_progress(node):
    node.describe({"faults_after_s": 8, "bad_part": "fp64", "bad_sm": 1, "sms": 2})
    verdict = node.gate("--level", "deep", "--duration", "600", gpus="0")
    assert (verdict.status, verdict.check("stress", "0")) == (1, Like("failed: wrong answer ...1 of 2 SMs: SM 1"))
    node.describe({"sms": 2})
    verdict = node.gate("--level", "deep", "--duration", "1", gpus="0")
    assert verdict.check("stress", "0").startswith("passed: no error in")
    assert f"GPU 0 ({uuid(0)[:12]}) stress: " in verdict.stderr


def test_observe_reports_a_fault_and_never_drains(node):
    node.describe({"ecc_uncorrected": 1})
    node.configure(mode="observe")
    verdict = node.gate()
    assert verdict.status == 0
    assert verdict.report["verdict"] == "failed"
    assert not verdict.report["drain"]
    assert node.check().status == 1


def test_a_slow_decline_does_not_take_the_baseline_with_it(node):
    speed = 2500
    while speed > 230:
        node.describe({"gpus": 1, "sms": 1, "memory_speed": speed})
        if node.gate(gpus="0").status == 1:
            break
        speed *= 0.96
    assert 1300 < speed < 1600


def test_a_gpu_that_was_on_the_fabric_and_is_left_out_with_all_the_others_drains(node):
    node.gate()
    node.describe({"fabric_status": 3})
    assert node.gate().check("fabric", "1") == Like("failed: ...left out...registered before")


def test_an_nccl_error_drains_only_where_the_same_nccl_has_passed(node):
    node.gate()
    for machine, gpus, outcome in [
        ({"ncclCommInitAll": 1}, "1,2", (0, "unchecked")),
        ({"ncclCommInitAll": 1, "nccl_version": 22809}, "0,1", (0, "unchecked")),
        ({"ncclCommInitAll": 1, "driver": "580.65.06"}, "0,1", (0, "unchecked")),
        ({"ncclCommInitAll": 2}, "0,1", (0, "unchecked")),  # A user can fill /dev/shm.
        ({"once ncclCommInitAll": 1}, "0,1", (0, "passed")),
        ({"ncclCommInitAll": 1, "unallocatable": 0.3}, "0,1", (0, "unchecked")),
        ({"ncclCommInitAll": 1, "needs_nvls": 1}, "0,1", (0, "passed")),
        ({"ncclAllReduce": 3}, "1", (1, "failed")),
        ({"ncclCommInitAll": 1}, "0,1", (1, "failed")),
    ]:
        node.describe(machine)
        verdict = node.gate(gpus=gpus)
        assert (machine, verdict.outcome) == (machine, outcome)
    assert verdict.check("nccl") == Like("failed: ...worked...before...ncclCommInitAll...")


def test_links_that_were_too_few_from_the_start_still_must_not_fall(node):
    node.describe({"nvlinks": 18, "nvlinks_up": 17})
    node.gate()
    node.describe({"nvlinks": 18, "nvlinks_up": 0})
    assert node.gate().check("nvlink", "0") == Like("failed: 0 links ...usually has 17")
