"""Prints which libraries the loader finds, and the GPUs. It creates no context, so it disturbs no GPU."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import sys
import uuid
from pathlib import Path
from typing import Any

from .nvidia import CUDA, NVML, call, handle, must, nvml_gpu, read_text, u32, u64, version

RTLD_DI_LINKMAP = 2
NVML_ERROR_INSUFFICIENT_SIZE = 7
MIB = 1 << 20


def file_of(library: ctypes.CDLL) -> str:
    link_map = ctypes.POINTER(ctypes.c_char_p)()
    ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(library._handle), RTLD_DI_LINKMAP, ctypes.byref(link_map))
    return os.fsdecode(link_map[1])  # l_name


def has_processes(nvml: ctypes.CDLL, gpu: object, kind: str) -> bool | None:
    for suffix in ("_v3", "_v2"):
        status = call(nvml, f"nvmlDeviceGet{kind}RunningProcesses{suffix}", gpu, u32(), None)
        if status in (0, NVML_ERROR_INSUFFICIENT_SIZE):
            return status != 0
    return None


def why_busy(nvml: ctypes.CDLL, gpu: object) -> str:
    computes = has_processes(nvml, gpu, "Compute")
    memory = u64(5, version(40, 2))
    knows_memory = call(nvml, "nvmlDeviceGetMemoryInfo_v2", gpu, memory) == 0
    if computes is None and not knows_memory:
        return "NVML cannot tell whether it is in use"
    if computes:
        return "another process uses it"
    # A container may not see other processes. An idle display server holds a few MiB of every GPU.
    used = memory[4] // MIB
    return (
        f"{used} MiB of its memory are in use" if used > (64 if has_processes(nvml, gpu, "Graphics") else 1024) else ""
    )


def list_gpus(nvml: ctypes.CDLL) -> list[dict[str, Any]]:
    must(nvml, "nvmlInit_v2")
    count = u32()
    must(nvml, "nvmlDeviceGetCount_v2", count)
    gpus = []
    for index in range(count[0]):
        if call(nvml, "nvmlDeviceGetHandleByIndex_v2", index, handle()) != 0:
            continue
        gpu, minor, persistence, mig = nvml_gpu(nvml, index), u32(1, index), u32(), u32()
        call(nvml, "nvmlDeviceGetMinorNumber", gpu, minor)
        call(nvml, "nvmlDeviceGetPersistenceMode", gpu, persistence)
        call(nvml, "nvmlDeviceGetMigMode", gpu, mig, u32())
        gpus.append(
            {
                "index": index,
                "minor": minor[0],
                "name": read_text(nvml, "nvmlDeviceGetName", gpu),
                "uuid": read_text(nvml, "nvmlDeviceGetUUID", gpu),
                "serial": read_text(nvml, "nvmlDeviceGetSerial", gpu),
                "is_persistent": persistence[0] == 1,
                "obstacle": "it is in MIG mode" if mig[0] else why_busy(nvml, gpu),
            }
        )
    return gpus


def visible_uuids(cuda: ctypes.CDLL) -> list[str]:
    must(cuda, "cuInit", 0)
    count, device, identity = u32(), u32(), u32(4)
    must(cuda, "cuDeviceGetCount", count)
    uuids = []
    for ordinal in range(count[0]):
        must(cuda, "cuDeviceGet", device, ordinal)
        must(cuda, "cuDeviceGetUuid_v2", identity, device[0])
        uuids.append(f"GPU-{uuid.UUID(bytes=bytes(identity))}")
    return uuids


def has_opened_a_gpu() -> bool:
    files = [os.path.realpath(descriptor) for descriptor in Path("/proc/self/fd").iterdir()]
    return any(file.startswith(("/dev/nvidia", "/dev/dxg")) for file in files)


def survey() -> dict[str, Any]:
    cuda, nvml = ctypes.CDLL(CUDA), ctypes.CDLL(NVML)
    found: dict[str, Any] = {"cuda": file_of(cuda), "nvml": file_of(nvml), "nccl": None}
    found["visible"] = visible_uuids(cuda)
    found["is_real"] = has_opened_a_gpu()  # Before NVML starts, which could be real beside a libcuda that is not.
    found["gpus"] = list_gpus(nvml)
    found["driver"] = read_text(nvml, "nvmlSystemGetDriverVersion")
    with contextlib.suppress(OSError):
        found["nccl"] = file_of(ctypes.CDLL("libnccl.so.2"))
    return found


if __name__ == "__main__":
    print(json.dumps({"gpus": list_gpus(ctypes.CDLL(NVML))} if sys.argv[1:] == ["gpus"] else survey()))
