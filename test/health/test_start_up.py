"""What the gate leaves out, or does at once, to be fast."""

import os

import pytest

from tools.files import write


def test_passive_starts_no_cuda_and_says_so(node):
    verdict = node.gate("--level", "passive")
    assert (verdict.outcome, node.log("cuInit")) == ((0, "passed"), [])
    assert verdict.check("driver").endswith("CUDA was not started")
    assert verdict.check("uvm").startswith("skipped")


def without_uvm(node):
    (node.replace_directory("/sys/module") / "nvidia").mkdir()


def with_another_libcuda(node):
    (node.directory / "libcuda.so.1").rename(node.directory / "libcuda.so.470.57.02")
    (node.directory / "libcuda.so.1").symlink_to("libcuda.so.470.57.02")


def behind_older_switches(node):
    write(node.replace_directory("/proc/driver") / "nvidia-nvswitch/devices/0000:c4:00.0/information", "")
    return {"fabric_state": 0}


def after_cuda_has_failed(node):
    node.describe({"cuInit": 999})
    node.gate()


@pytest.mark.parametrize(
    "prepare",
    [without_uvm, with_another_libcuda, behind_older_switches, after_cuda_has_failed, lambda _: {"nvmlInit": 9}],
)
def test_unless_nvml_cannot_answer(node, prepare):
    node.leave_the_boot_behind()
    node.describe({"cuInit": 802} | (prepare(node) or {}))
    assert node.gate("--level", "passive").check("driver").startswith("failed: the fabric manager is not running")


def test_the_passive_checks_do_not_wait_for_cuda(node):
    node.describe({"cuInit": "hang", "1.ecc_uncorrected": 1})
    assert node.gate_with_a_hang().having("failed") == {("driver", None), ("ecc", "1")}


def tries_nccl(node, *options, gpus="0", **variables):
    verdict = node.gate(*options, gpus=gpus, **variables)
    assert verdict.outcome == (0, "passed")
    assert verdict.check("nccl").startswith(("passed", "skipped: not tried again"))
    return verdict.check("nccl").startswith("passed")


def test_nccl_on_one_gpu_is_tried_again_only_when_something_has_changed(node):
    node.reboot()
    for change in (
        lambda: node.describe({"sms": 1}),
        node.reboot,
        lambda: node.describe({"sms": 1, "driver": "580.65.06"}),
        lambda: node.describe({"sms": 1, "driver": "580.65.06", "nccl_version": 22809}),
        lambda: os.utime(node.directory / "libnccl.so.2", (1, 1)),
    ):
        change()
        assert [tries_nccl(node), tries_nccl(node)] == [True, False]
    assert tries_nccl(node, gpus="1")
    assert tries_nccl(node, "--level", "deep", "--duration", "0.01")
    assert [tries_nccl(node, gpus="0,1"), tries_nccl(node, gpus="0,1"), tries_nccl(node)] == [True, True, False]
    assert node.check(CUDA_VISIBLE_DEVICES="0").check("nccl").startswith("passed")


@pytest.mark.parametrize("trouble", [{"ncclCommInitAll": 1}, {"ecc_uncorrected": 1}])
def test_or_when_the_gpu_has_had_trouble_since(node, trouble):
    node.gate(gpus="0")
    node.describe(trouble)
    node.gate(gpus="0,1")
    node.describe({})
    assert tries_nccl(node)


def test_memory_is_freed_only_for_nccl(node):
    node.configure(skip=["nccl"])
    assert {("host-link", "1"), ("peer", "1"), ("cache", "1")} <= node.gate().having("passed")
    assert node.log("freed") == []
