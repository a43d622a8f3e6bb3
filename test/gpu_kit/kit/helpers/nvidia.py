"""Calls into the driver and NVML. An array is an argument that the function fills."""

from __future__ import annotations

import ctypes
from typing import Any

CUDA = "libcuda.so.1"
NVML = "libnvidia-ml.so.1"


def call(library: ctypes.CDLL, function: str, *arguments: object) -> int | None:
    """The function's status, or None if the library does not have it."""
    return int(getattr(library, function)(*arguments)) if hasattr(library, function) else None


def must(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    status = call(library, function, *arguments)
    if status != 0:
        raise SystemExit(f"{function} is missing" if status is None else f"{function} gave error {status}")


def u32(count: int = 1, *first: int) -> Any:
    return (ctypes.c_uint32 * count)(*first)


def u64(count: int = 1, *first: int) -> Any:
    return (ctypes.c_uint64 * count)(*first)


def text() -> Any:
    return ctypes.create_string_buffer(96)


def handle() -> Any:
    return (Handle * 1)()


class Handle(ctypes.c_void_p):
    """ctypes would turn a plain c_void_p into an int, and then pass only 32 bits of it."""


def version(size: int, number: int) -> int:
    """The first member of NVML's versioned structs."""
    return size | number << 24


def read_text(nvml: ctypes.CDLL, function: str, *arguments: object) -> str:
    answer = text()
    return str(answer.value.decode()) if call(nvml, function, *arguments, answer, len(answer)) == 0 else ""


def nvml_gpu(nvml: ctypes.CDLL, index: int) -> Handle:
    gpu = handle()
    must(nvml, "nvmlDeviceGetHandleByIndex_v2", index, gpu)
    return Handle(gpu[0].value)
