"""The kit's decisions, as tables."""

import re
from pathlib import Path

import pytest

from test.gpu_kit.kit import main, summary
from test.gpu_kit.kit.commands import Result
from test.gpu_kit.kit.findings import Finding, Status, verdict_of
from test.gpu_kit.kit.processes import KILL_WAIT_S
from test.gpu_kit.kit.stage import Outcome
from test.gpu_kit.kit.stages import gate, main_job, sanitizer, speed
from tools.files import ROOT


def test_the_kit_ends_within_nine_minutes_even_if_every_stage_hangs_and_cannot_be_killed():
    limits = [main.SURVEY_S, *(stage.seconds for stage in main.STAGES)]
    seconds_to_pack = 10
    assert sum(limit + KILL_WAIT_S for limit in limits) + seconds_to_pack < 9 * 60
    page = (ROOT / "docs/gpu-kit.md").read_text()
    assert [int(limit) for limit in re.findall(r"(?m)^\| \d \|.*\| (\d+) s \|$", page)] == limits[1:]


def test_the_limits_in_the_summary_are_the_gates():
    source = (ROOT / "libgpuenv/checks/checks.hpp").read_text()
    speeds = {
        name: (measure, float(share), "drains" if fails == "true" else "warns")
        for name, measure, share, fails in re.findall(r'Baseline (\w+)\{\s*"(\w+)",\s+(0\.\d+),\s+(\w+)', source)
    }
    checks = re.findall(r'\{"([\w-]+)",\s+Level::quick,[^{}]*\{[^{}]*\.baseline = (\w+)', source)
    assert {check: speeds[name] for check, name in checks if name in speeds} == gate.LIMITS


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ([Status.PASSED, Status.WARNED, Status.FIGURE], "passed"),
        ([Status.PASSED, Status.SKIPPED], "incomplete"),
        ([Status.FIGURE], "skipped"),
        ([Status.PASSED, Status.TIMED_OUT], "timed out"),
        ([Status.TIMED_OUT, Status.FAILED], "failed"),
    ],
)
def test_a_stage_passes_only_if_all_of_it_has_run(statuses, verdict):
    assert verdict_of([Finding(status, "") for status in statuses]) == verdict


@pytest.mark.parametrize(
    ("exit_status", "lines", "status"),
    [
        (0, ["ERROR SUMMARY: 0 errors"], Status.PASSED),
        (0, ["RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"], Status.PASSED),
        (sanitizer.FOUND_ERRORS, ["Invalid __global__ write of size 4", "ERROR SUMMARY: 1 error"], Status.FAILED),
        (1, ["Target application returned an error", "ERROR SUMMARY: 0 errors"], Status.FAILED),
        (3, ["Target application returned an error", "ERROR SUMMARY: 0 errors"], Status.SKIPPED),
        (sanitizer.FOUND_ERRORS, ["Error: Device not supported", "ERROR SUMMARY: 1 error"], Status.SKIPPED),
        (0, [], Status.FAILED),
    ],
)
def test_a_tool_of_the_sanitizer_passes_only_if_it_says_so(exit_status, lines, status):
    output = "".join(f"========= {line}\n" for line in lines)
    assert sanitizer.judge(Result("memcheck", exit_status, 1, output, "")).status == status


@pytest.mark.parametrize(
    ("files", "must_be_used", "status"),
    [
        (["/kit/libgpuenv_shadow.so", "/site/libnccl.so.2"], True, Status.PASSED),
        (["/kit/libgpuenv_shadow.so", "/wheel/libnccl.so.2"], True, Status.FAILED),
        (["/kit/libgpuenv_shadow.so", "/wheel/libnccl.so.2"], False, Status.SKIPPED),
        (["/kit/libgpuenv_shadow.so", "/site/libnccl.so.2", "/wheel/libnccl.so.2"], False, Status.FAILED),
        (["/kit/libgpuenv_shadow.so"], False, Status.SKIPPED),
        (["/site/libnccl.so.2"], True, Status.FAILED),
    ],
)
def test_shadowing_passes_only_with_the_profiles_nccl_alone(files, must_be_used, status):
    assert main_job.judge_libraries(files, Path("/site/libnccl.so.2"), must_be_used).status == status


def test_power_is_that_of_the_load_and_neither_of_the_start_nor_of_a_spike():
    watts = [70] * 50 + [900] + [70] * 50 + [600] * 40 + [70] * 5
    samples = "heading\n" + "".join(f"0 {value} 700 1980 60\n" for value in watts) + "0 7"
    assert speed.highest_power(samples) == "600 W of 700 W, at 1980 MHz and 60 C"
    assert speed.highest_power("heading\n") is None


def test_many_findings_still_fit_one_page_and_a_failure_is_shown_before_warnings(monkeypatch):
    monkeypatch.setattr(summary, "describe_machine", lambda machine: ["a line"] * 9)
    findings = [Finding(Status.WARNED, "a long warning " * 20)] * 50 + [Finding(Status.FAILED, "the failure")]
    page = summary.summary(None, [Outcome(stage, findings) for stage in main.STAGES])
    assert len(page.splitlines()) <= 66
    assert max(map(len, page.splitlines())) <= 120
    assert page.count("the failure") == page.count("more lines, in the archive's findings.txt") == 6
