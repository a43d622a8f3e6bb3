"""The checks that have not run on real hardware find their faults, and drain no node whatever they do."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from test.health.lone_node import OF_THE_REAL_MACHINE
from test.support import Like

TRIALS = ["sm-bf16", "sm-matrix", "sm-math", "sm-exchange", "sm-registers", "cache"]


@pytest.mark.parametrize(
    ("part", "check", "unit"),
    [
        ("bf16", "sm-bf16", ""),
        *[
            (f"dense_{kind}", "sm-matrix", f"{kind.upper()}: ")
            for kind in ("fp16", "bf16", "tf32", "int8", "fp64", "fp8")
        ],
        ("halves", "sm-math", "halves and conversions: "),
        ("special", "sm-math", "special functions: "),
        ("shuffles", "sm-exchange", "shuffles: "),
        ("atomics", "sm-exchange", "atomics: "),
        ("registers", "sm-registers", ""),
        ("l1", "cache", "L1: "),
        ("l2", "cache", "L2: "),
    ],
)
def test_a_wrong_sm_is_named_in_a_warning(node, part, check, unit):
    node.describe({"arch": 89, "bad_part": part, "bad_sm": 2})
    verdict = node.gate(gpus="0")
    assert verdict.check(check, "0") == Like(f"warned: {unit}wrong answer ...1 of 4 SMs: SM 2")
    assert (verdict.outcome, "replace" in verdict.item(check, "0")["next_step"]) == ((0, "passed"), False)
    assert {(other, "0") for other in TRIALS if other != check} <= verdict.having("passed")


def test_each_gpu_gets_the_units_that_it_has(node):
    node.describe({"sms": 1, "0.arch": 61, "1.arch": 75, "2.arch": 90, "3.arch": 120})
    verdict = node.gate(gpus="0,1,2,3")
    assert [verdict.check("sm-matrix", gpu).split(": ")[-1] for gpu in "0123"] == [
        "this GPU has no FP16 tensor cores",
        "FP16, INT8",
        "FP16, BF16, TF32, INT8, FP64",
        "FP16, BF16, TF32, INT8, FP64, FP8",
    ]
    assert verdict.check("sm-bf16", "1") == Like("skipped: ...no BF16 tensor cores")


def test_a_slow_sm_is_named(node):
    node.describe({"slow_part": "dense_tf32", "bad_sm": 3})
    assert node.gate(gpus="0").check("sm-matrix", "0") == Like("warned: TF32: SM 3 ...2.0 times...")
    node.describe({"slow_part": "dense_tf32", "bad_sm": 3, "slowdown": 1.1})
    assert node.gate(gpus="0").check("sm-matrix", "0").startswith("passed")


def test_without_a_majority_no_sm_is_blamed(node):
    node.describe({"sms": 2, "bad_part": "registers", "bad_sm": 0})
    assert "no answer has a majority" in node.gate(gpus="0").check("sm-registers", "0")


def test_they_run_after_everything_that_can_drain(node):
    checks = [item for item in node.gate().report["checks"] if item["started_s"] is not None]
    order = [item["id"] in TRIALS for item in sorted(checks, key=lambda item: item["started_s"])]
    assert order == sorted(order)
    assert order.count(True) == 2 * len(TRIALS)


@pytest.mark.parametrize("trouble", [700, "crash", "hang"])
def test_one_that_breaks_down_is_off_until_the_next_boot(node, trouble):
    node.reboot()
    node.describe({"sms": 1, "0.compute_halves": trouble})
    verdict = node.gate_with_a_hang(gpus="0")
    assert (verdict.outcome, verdict.check("sm-math", "0")[:6]) == ((0, "unchecked"), "warned")
    assert {("memory", "0"), ("nccl", None)} <= verdict.having("passed")
    assert ("cache", "0") not in verdict.having("passed")
    assert len(node.log("context")) == 1

    verdict = node.gate()
    assert (verdict.outcome, verdict.check("sm-math", "1")[:7]) == ((0, "passed"), "skipped")
    assert verdict.check("cache", "0").startswith("passed")
    node.reboot()
    node.describe({})
    assert node.gate().check("sm-math", "0").startswith("passed")


def add_xid(kernel_log, position, seconds=None):
    seconds = time.clock_gettime(time.CLOCK_BOOTTIME) + (seconds or 0)
    with kernel_log.open("a") as log:
        log.write(
            f"3,{position},{int(seconds * 1e6)},-;NVRM: Xid (PCI:0000:1a:00): 119, pid=1, Timeout waiting for RPC\n"
        )


def test_an_xid_that_it_raised_only_warns_but_an_earlier_or_later_one_drains(node, private_dev):
    kernel_log = private_dev / "kmsg"
    node.gate(gpus="0")
    node.describe({"sms": 1, "compute_l2": "hang"})
    with ThreadPoolExecutor() as pool:
        gate = pool.submit(node.gate_with_a_hang, gpus="0")
        while not node.log("hangs") and not gate.done():
            time.sleep(0.02)
        add_xid(kernel_log, 10)
    assert (gate.result().status, gate.result().check("xid", "0")[:15]) == (0, "warned: Xid 119")
    add_xid(kernel_log, 11, seconds=20)
    assert node.gate(gpus="0").check("xid", "0").startswith("warned: Xid 119")
    add_xid(kernel_log, 12, seconds=600)
    assert node.gate(gpus="0").having("failed") == {("xid", "0")}

    node.describe({"compute_registers": 700})
    add_xid(kernel_log, 13, seconds=600)
    assert node.gate(gpus="0").having("failed") == {("xid", "0")}


def test_deep_puts_no_load_that_can_drain_on_their_kernels(node):
    node.describe({"sms": 2, "compute_bf16": 700, "compute_dense_fp16": 700})
    verdict = node.gate("--level", "deep", "--duration", "0.01", gpus="0")
    assert (verdict.status, verdict.check("stress", "0")[:6]) == (0, "passed")


def test_none_is_blamed_for_another_checks_crash(node):
    node.describe({"sms": 1, "compute_fp64": 702})
    assert node.gate(gpus="0").check("sm-bf16", "0") == Like("skipped: ...earlier kernel ...crashed...")
    node.describe({"sms": 1})
    assert node.gate(gpus="0").check("sm-bf16", "0").startswith("passed")


@pytest.mark.parametrize(
    ("kernel", "check", "status"), [("fp64", "sm-fp64", "failed"), ("dense_fp16", "sm-matrix", "warned")]
)
def test_a_crash_is_put_down_to_its_own_gpu_while_others_are_at_work(node, kernel, check, status):
    for _ in range(5):
        node.reset()
        node.describe({"0.sms": 12, "1.sms": 12, "2.sms": 1, f"2.compute_{kernel}": "crash"})
        found = node.gate(gpus="0,1,2").having(status)
        assert {(name, gpu) for name, gpu in found if name not in OF_THE_REAL_MACHINE} == {(check, "2")}
