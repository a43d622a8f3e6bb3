"""gpuenv's GPU health checks. This needs only the standard library of Python 3.6 or later."""

import ctypes
import json
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Dict, Iterable, List, NamedTuple, Optional, Union

__all__ = ["Report", "Result", "check"]

_library = ctypes.CDLL(str(Path(__file__).resolve().parents[3] / "libgpuenv.so.1"))
_library.gpuenv_check_new.restype = ctypes.c_void_p
_library.gpuenv_check_report.restype = _library.gpuenv_check_error.restype = ctypes.c_char_p
_Path = Union[str, "os.PathLike[str]"]


class Result(NamedTuple):
    id: str
    gpu: Optional[str]  # None for a check of the whole node.
    status: str  # passed, skipped, warned or failed
    message: str
    next_step: str


class Report(NamedTuple):
    verdict: str  # passed, failed or unchecked. Only a fault that a check has found gives "failed".
    results: List[Result]
    text: str  # What `gpuenv check --verbose` prints, or why the checks did not run.
    json: Dict[str, Any]  # What `gpuenv check --json` prints. Empty if the checks did not run.


def check(
    *,
    level: str = "quick",
    gpus: Optional[Iterable[Union[int, str]]] = None,
    duration: Optional[float] = None,
    timeout: Optional[float] = None,
    config: Optional[_Path] = None,
    nccl: Optional[_Path] = None,
    nodes: str = "this",
) -> Report:
    """Checks the GPUs that CUDA shows this process, and the NCCL that this Python would load. Ctrl-C cancels it.

    The options are those of gpuenv.h. A wrong option or config raises ValueError. nodes="all" may listen on a port.
    """
    handle = ctypes.c_void_p(_library.gpuenv_check_new())
    weakref.finalize(handle, _library.gpuenv_check_free, ctypes.c_void_p(handle.value))
    chosen = gpus if gpus is None or isinstance(gpus, str) else ",".join(map(str, gpus))
    options = dict(level=level, gpus=chosen, duration=duration, timeout=timeout, config=config, nccl=nccl, nodes=nodes)
    for name, value in dict(options, python=sys.executable or None).items():
        text = os.fsencode(value if isinstance(value, os.PathLike) else str(value))
        if value is not None and _library.gpuenv_check_set(handle, name.encode(), text) != 0:
            raise ValueError(_text(_library.gpuenv_check_error(handle)))
    # Python handles a signal only in the main thread, and not while that is in C.
    with ThreadPoolExecutor(1) as thread:
        try:
            status = thread.submit(_library.gpuenv_check_run, handle).result()
        finally:
            _library.gpuenv_check_cancel(handle)
    error = _text(_library.gpuenv_check_error(handle))
    if status == 2:
        raise ValueError(error)
    whole = json.loads(_library.gpuenv_check_report(handle, b"json") or "{}")
    results = [Result(*(item[field] for field in Result._fields)) for item in whole.get("checks", [])]
    verdict = {0: "passed", 1: "failed"}.get(status, "unchecked") if results else "unchecked"
    return Report(verdict, results, _text(_library.gpuenv_check_report(handle, b"text")) or error, whole)


def _text(text: Optional[bytes]) -> str:
    return (text or b"").decode(errors="replace")
