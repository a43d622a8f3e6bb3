"""The kernels find the faults that they claim to, and silence never passes."""

import json
import re
import subprocess

import pytest

from test.support import Like, output_of
from tools.files import BUILD, ROOT

CHECK_OF = {"fp32": "sm-fp32", "fp64": "sm-fp64", "fp16": "sm-tensor", "bf16": "sm-bf16"}


def test_every_stuck_bit_and_nearly_every_rarely_wrong_lane_is_found():
    lines = [line.split() for line in output_of(BUILD / "simgpu/mutation_score", "1").splitlines()]
    assert [(unit, int(found), int(tried)) for unit, found, tried, *_ in lines] == [
        ("FP32", 256, 256),
        ("FP64", 512, 512),
        ("FP16", 192, 192),
        ("BF16", 192, 192),
    ]
    manual = (ROOT / "docs/figures.md").read_text()
    for unit, stuck, _, found, tried in lines:
        assert int(found) >= 0.99 * int(tried) > 0
        assert f"| {unit} | {stuck} of {stuck} | {int(found):,} of {int(tried):,} |" in manual


@pytest.mark.parametrize(
    "lane", ["fp32 a 27 1", "fp32 c 0 0", "fp64 b 58 0", "fp64 c 3 0", "fp16 a 0 0", "fp16 d 0 0", "bf16 b 11 1"]
)
def test_a_stuck_bit_is_put_down_to_its_sm(node, lane):
    unit = lane.split()[0]
    node.describe({"sms": 3, "bad_lane": lane, "bad_sm": 2, "fast_part": CHECK_OF[unit].removeprefix("sm-")})
    verdict = node.gate(gpus="0")
    status = "warned" if unit == "bf16" else "failed"
    assert verdict.check(CHECK_OF[unit], "0") == Like(f"{status}: wrong answer ...1 of 3 SMs: SM 2")
    assert verdict.report["drain"] == (status == "failed")


def test_a_fast_gpu_gets_the_work_that_the_score_is_for(node):
    layout = (ROOT / "kernels/device/layout.hpp").read_text()
    for part, limit in (("fp32", "scalar"), ("tensor", "tile")):
        node.describe({"sms": 1, "fast_part": part})
        most = 1 << int(re.search(rf"most_{limit}_rounds = 1U << (\d+)", layout)[1])
        assert node.gate(gpus="0").item(f"sm-{part}", "0")["measures"]["rounds"] == most


def test_a_lane_that_is_rarely_wrong_is_found(node):
    # The seed is random, and the lane escapes 1 launch in 3,000.
    node.describe({"sms": 2, "bad_lane": "fp32", "bad_sm": 1, "fast_part": "fp32"})
    assert any(node.gate(gpus="0").having("failed") == {("sm-fp32", "0")} for _ in range(3))


def test_a_bad_sm_is_not_called_bad_memory(node):
    node.describe({"bad_part": "integer", "bad_sm": 1, "stuck_one_at": 0.5})
    verdict = node.gate(gpus="0")
    assert (verdict.having("failed"), verdict.item("memory", "0")["started_s"]) == ({("sm-integer", "0")}, None)


def test_the_timed_kernel_is_verified_too(node):
    node.describe({"bad_part": "speed_test", "bad_sm": 1})
    assert node.gate(gpus="0").check("sm-speed", "0") == Like("failed: wrong answer ...1 of 4 SMs: SM 1")


@pytest.mark.parametrize(("path", "check"), [("copy", "memory-bandwidth"), ("host", "host-link"), ("peer", "peer")])
def test_each_of_the_repeated_copies_is_verified(node, path, check):
    node.describe({f"0.{path}_corrupts": 1, "only_first_corrupts": 1})
    assert node.gate().having("failed") == {(check, "0")}


@pytest.mark.parametrize("check", [*list(CHECK_OF.values())[:3], "sm-speed", "memory", "memory-bandwidth", "host-link"])
def test_no_check_passes_on_a_gpu_that_runs_no_kernel(node, check):
    others = ["sm-integer", "sm-fp32", "sm-fp64", "sm-shared", "sm-tensor", "sm-speed", "memory", "memory-bandwidth"]
    node.configure(skip=[other for other in others if other != check])
    node.describe({"silent": "all"})
    assert re.match("failed: .*(gave no answer|missed a wrong word)", node.gate(gpus="0").check(check, "0"))


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ({"silent": "invert_memory"}, "missed a wrong word"),
        ({"silent": "fill_memory"}, "words read back wrong"),
        ({"silent": "verify_memory", "bad_sm": 2}, r"\d+ of \d+ blocks answered"),
    ],
)
def test_nor_does_memory_that_was_not_all_looked_at(node, machine, words):
    node.describe(machine)
    assert re.match(f"failed: .*{words}", node.gate(gpus="0").check("memory", "0"))


@pytest.mark.parametrize("machine", [{"bad_part": "fp32"}, {"reachable_sms": 3}, {"compute_fp32": 701}])
def test_a_warning_about_the_check_itself_does_not_blame_the_gpu(node, machine):
    node.describe(machine)
    item = node.gate(gpus="0").item("sm-fp32", "0")
    assert (item["status"], "replace" in item["next_step"]) == ("warned", False)
    assert "replace" not in node.run("check", env={"CUDA_VISIBLE_DEVICES": "0"}).stdout


def test_the_gpu_test_program_shows_the_values_of_a_mismatch(node):
    node.describe({"gpus": 1, "sms": 3, "bad_part": "fp64", "bad_sm": 1})
    program = [node.installation.prefix / "libexec/gpuenv/gpuenv-gpu-test", "--json", "--small", "kernels", "sweep"]
    result = subprocess.run(program, env={"LD_LIBRARY_PATH": node.directory}, capture_output=True)
    report = json.loads(result.stdout)
    (failure,) = (test for test in report["tests"] if test["status"] == "failed")
    assert (result.returncode, report["verdict"], failure["name"]) == (
        1,
        "failed",
        "sm-fp64 (FP64) agrees with the host",
    )
    assert re.search(r"seed 0x\w+ .*\b1 rounds.* SM 1 .*0x\w+.* host .*0x", failure["detail"])
    assert [choice["is_default"] for choice in report["sweep"]].count(True) == 1 < len(report["sweep"])
