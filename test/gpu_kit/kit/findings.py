"""What a stage found. Each finding is one line of the summary."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, Iterator


class Status(enum.Enum):
    """The gravest comes first."""

    FAILED = "failed"
    TIMED_OUT = "timed out"
    SKIPPED = "skipped"
    WARNED = "warned"
    PASSED = "passed"
    FIGURE = ""  # A measurement, which is neither right nor wrong.


@dataclass(frozen=True)
class Finding:
    status: Status
    text: str


class Skip(Exception):
    """The rest of the stage cannot run on this machine. The message is the reason."""


class Failure(Exception):
    """The stage has failed, and cannot go on."""


def verdict_of(findings: list[Finding]) -> str:
    statuses = {finding.status for finding in findings}
    for grave in (Status.FAILED, Status.TIMED_OUT):
        if grave in statuses:
            return str(grave.value)
    if Status.PASSED not in statuses:
        return "skipped"
    return "incomplete" if Status.SKIPPED in statuses else "passed"


def problems_in(reports: list[dict[str, Any]]) -> Iterator[Finding]:
    """Each check that failed, warned or could not run in these reports of the health checks, once."""
    messages: dict[tuple[Status, str], list[str]] = {}
    for check in (check for report in reports for check in report["checks"]):
        if check["could_not_run"] or check["status"] in ("failed", "warned"):
            status = Status.SKIPPED if check["could_not_run"] else Status(check["status"])
            messages.setdefault((status, title_of(check)), []).append(check["message"])
    for (status, title), seen in messages.items():
        how_often = f", in {len(seen)} of {len(reports)} runs" if len(reports) > 1 else ""
        yield Finding(status, f"{title}{how_often}: {seen[0]}")
    for notice in sorted({notice for report in reports for notice in report.get("notices", [])}):
        yield Finding(Status.WARNED, notice)


def status_of(report: dict[str, Any]) -> Status:
    return {"passed": Status.PASSED, "failed": Status.FAILED}.get(report["verdict"], Status.SKIPPED)


def title_of(check: dict[str, Any]) -> str:
    """Such as "memory on GPU 0"."""
    gpus = " to ".join(gpu for gpu in (check["gpu"], check["peer"]) if gpu)
    subject = f"GPU {gpus}" if gpus else check["port"]
    return f"{check['id']} on {subject}" if subject else str(check["id"])
