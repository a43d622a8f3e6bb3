"""Ends every process that the kit has started, however it has detached itself, and no other."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
KILL_WAIT_S = 2

libc = ctypes.CDLL(None, use_errno=True)
# The children that the shell gave this process, as in `run > >(tee log)`, and those that are stuck in the driver.
left_alone: set[int] = set()


def adopt_orphans() -> None:
    """From now on, a descendant whose parent ends becomes a child of this process."""
    left_alone.update(children())
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def children() -> set[int]:
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(process.name))
    return found - left_alone


def end_descendants() -> None:
    """One generation at a time, since only a child's id cannot have passed to another process."""
    deadline = time.monotonic() + KILL_WAIT_S
    while remaining := children():
        for child in remaining:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, os.WNOHANG)
        if time.monotonic() > deadline:
            left_alone.update(remaining)
            return
        time.sleep(0.01)
