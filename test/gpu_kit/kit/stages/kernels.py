"""Stage 1: each kernel against its reference, and deliberate corruption."""

from __future__ import annotations

from typing import Any, Iterator

from ..commands import GPU_TEST
from ..findings import Finding, Status, status_of
from ..stage import Context


def problems_in_tests(report: dict[str, Any]) -> Iterator[Finding]:
    """Of one run of gpuenv-gpu-test."""
    if report["error"]:
        yield Finding(Status.FAILED if report["verdict"] == "failed" else Status.SKIPPED, report["error"])
    for test in report["tests"]:
        # Where the verdict is `passed`, a test was skipped only because this GPU has no such unit.
        if test["status"] != "passed" and report["verdict"] != "passed":
            yield Finding(Status(test["status"]), f"GPU {test['gpu']}: {test['name']}: {test['detail']}")


def run(context: Context) -> Iterator[Finding]:
    report = context.commands.run("kernels", [GPU_TEST, "--json", "kernels"]).report()
    statuses = [test["status"] for test in report["tests"]]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped"))
    yield Finding(status_of(report) if statuses else Status.SKIPPED, f"{len(statuses)} tests: {counts}")
    yield from problems_in_tests(report)
