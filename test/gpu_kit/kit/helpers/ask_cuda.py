"""The driver's answers for the first visible GPU, to right calls and to those that the simulator refuses.

No kernel here touches memory. A bad access would leave an Xid in the machine's log."""

from __future__ import annotations

from ctypes import c_size_t, c_uint64

from .answers import NOTHING, Questioner
from .nvidia import CUDA, Handle, handle, text, u32, u64

MIB = 1 << 20
SIZE = c_size_t(MIB // 2)
ATTRIBUTES = range(1, 160)  # Past the last that CUDA 12.9 knows.
MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
EMPTY_KERNEL = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n"


def ask_about_device(ask: Questioner) -> int:
    device = u32()
    ask("cuDeviceGetCount", u32(), case="before cuInit")
    ask("cuDriverGetVersion", u32())
    ask("cuInit", 0)
    ask("cuInit", 1, case="bad flags")
    ask("cuDeviceGetCount", u32())
    ask("cuDeviceGet", u32(), 1000, case="no such GPU")
    ask("cuDeviceGet", device, 0)
    ask("cuDeviceGetName", text(), len(text()), device[0])
    ask("cuDeviceGetPCIBusId", text(), len(text()), device[0])
    ask("cuDeviceGetUuid_v2", u32(4), device[0], shown=NOTHING)
    ask("cuDeviceCanAccessPeer", u32(), device[0], device[0], case="itself")
    for attribute in ATTRIBUTES:
        ask("cuDeviceGetAttribute", u32(), attribute, device[0], case=f"attribute {attribute}")
    return int(device[0])


def ask_about_allocation(ask: Questioner) -> None:
    free, address = u64(), u64()
    ask("cuMemGetInfo_v2", free, u64())
    sizes = {"nothing": 0, "more than is free": free[0] + 1024 * MIB, "1 MiB": MIB, "all that is free": free[0]}
    sizes.update({f"all but {spare} MiB": free[0] - spare * MIB for spare in (2, 32, 512) if spare * MIB < free[0]})
    for case, size in sizes.items():
        if ask("cuMemAlloc_v2", address, c_size_t(size), case=case, shown=NOTHING):
            ask("cuMemFree_v2", c_uint64(address[0]), case=case)
    ask("cuMemFree_v2", c_uint64(address[0]), case="freed already")


def ask_about_copies(ask: Questioner, context: Handle, stream: Handle) -> None:
    address, host, start, end = u64(), handle(), handle(), handle()
    if not ask("cuMemAlloc_v2", address, c_size_t(2 * SIZE.value), case="for copies", shown=NOTHING):
        return
    first, second = c_uint64(address[0]), c_uint64(address[0] + SIZE.value)
    ask("cuEventCreate", start, 0)
    ask("cuEventCreate", end, 0)
    ask("cuEventElapsedTime", u32(), start[0], end[0], case="not recorded")
    ask("cuEventRecord", start[0], stream)
    ask("cuMemsetD8Async", first, 0, SIZE, stream)
    ask("cuMemcpyDtoDAsync_v2", second, first, SIZE, stream)
    ask("cuMemcpyPeerAsync", second, context, first, context, SIZE, stream, case="to itself")
    if ask("cuMemAllocHost_v2", host, SIZE):
        ask("cuMemcpyDtoHAsync_v2", host[0], first, SIZE, stream)
        ask("cuMemcpyHtoDAsync_v2", first, host[0], SIZE, stream)
    ask("cuEventRecord", end[0], stream)
    ask("cuEventElapsedTime", u32(), start[0], end[0], case="not waited for", shown=NOTHING)
    ask("cuStreamSynchronize", stream, case="after copies")
    ask("cuEventElapsedTime", u32(), start[0], end[0], shown=NOTHING)
    ask("cuMemFreeHost", host[0])


def ask_about_launches(ask: Questioner, device: int, stream: Handle) -> None:
    module, kernel, most = handle(), handle(), u32()
    ask("cuModuleLoadData", handle(), b"not a module", case="bad image")
    if not ask("cuModuleLoadData", module, EMPTY_KERNEL, case="PTX"):
        return
    ask("cuModuleGetFunction", handle(), module[0], b"absent", case="no such kernel")
    if not ask("cuModuleGetFunction", kernel, module[0], b"empty"):
        return

    def launch(case: str, blocks: int = 1, threads: int = 32, shared: int = 0) -> None:
        ask("cuLaunchKernel", kernel[0], blocks, 1, 1, threads, 1, 1, shared, stream, None, None, case=case)

    launch("first")
    launch("second")
    launch("no blocks", blocks=0)
    launch("1025 threads", threads=1025)
    ask("cuDeviceGetAttribute", most, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device, case="most shared memory")
    launch("most shared memory, not asked for", shared=most[0])
    for case, size in (("over the most", most[0] + 1), ("the most", most[0])):
        ask("cuFuncSetAttribute", kernel[0], MAX_DYNAMIC_SHARED_SIZE_BYTES, size, case=f"shared memory: {case}")
    launch("most shared memory", shared=most[0])
    ask("cuStreamSynchronize", stream, case="after launches")


def ask_all() -> None:
    ask, context, stream = Questioner(CUDA), handle(), handle()
    device = ask_about_device(ask)
    ask("cuMemGetInfo_v2", u64(), u64(), case="no context")
    if not ask("cuDevicePrimaryCtxRetain", context, device):
        raise SystemExit("the driver gave no context")
    ask("cuCtxSetCurrent", context[0])
    ask("cuCtxEnablePeerAccess", context[0], 0, case="itself")
    ask("cuStreamCreate", stream, 1)
    ask_about_allocation(ask)
    ask_about_copies(ask, context[0], stream[0])
    ask_about_launches(ask, device, stream[0])
    ask("cuDevicePrimaryCtxRelease_v2", device)


if __name__ == "__main__":
    ask_all()
