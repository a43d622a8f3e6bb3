"""Stage 2: the kernels' tests on small sizes, under each tool of compute-sanitizer."""

from __future__ import annotations

import os
import re
import shutil
from typing import Iterator

from ..commands import GPU_TEST, Result
from ..findings import Finding, Skip, Status
from ..stage import Context, go_on_after

TOOLS = ("memcheck", "initcheck", "synccheck", "racecheck")  # The slowest is last, and gets the time that is left.
FOUND_ERRORS = 86
# The memory test asks for more than there is on purpose, which would count as an error.
OPTIONS = ("--report-api-errors", "no", "--error-exitcode", FOUND_ERRORS, "--print-limit", 20)


def judge(result: Result) -> Finding:
    said = re.findall(r"(?m)^=========+ +(\S.*)", result.output + result.errors)
    if refusal := next((line for line in said if "Device not supported" in line), None):
        return Finding(Status.SKIPPED, f"{result.name}: {refusal}")
    summary = next((line for line in reversed(said) if "SUMMARY" in line), None)
    if summary and result.status in (0, FOUND_ERRORS):
        status = Status.PASSED if result.status == 0 else Status.FAILED
        return Finding(status, f"{result.name}: {summary}, in {result.seconds:.0f} s")
    return Finding(Status.SKIPPED if result.status == 3 else Status.FAILED, result.describe_end())


def run(context: Context) -> Iterator[Finding]:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    program = shutil.which("compute-sanitizer", path=f"{os.environ.get('PATH', os.defpath)}:{toolkit}/bin")
    if not program:
        raise Skip(f"compute-sanitizer is not on PATH, or in {toolkit}/bin")

    def run_tool(tool: str) -> Iterator[Finding]:
        command = [program, "--tool", tool, *OPTIONS, GPU_TEST, "--small", "kernels"]
        yield judge(context.commands.run(tool, command, share=1 if tool == TOOLS[-1] else 0.4))

    for tool in TOOLS:
        yield from go_on_after(run_tool(tool))
