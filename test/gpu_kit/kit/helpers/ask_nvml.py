"""NVML's answers for the GPU with the given index. Every call only reads."""

from __future__ import annotations

import sys

from .answers import NOTHING, Questioner
from .nvidia import NVML, Handle, handle, text, u32, u64, version

# These lack "nvmlDeviceGet". The number is how many 32-bit answers each gives.
PLAIN_GETTERS = {
    "MinorNumber": 1,
    "CudaComputeCapability": 2,
    "PersistenceMode": 1,
    "ComputeMode": 1,
    "MigMode": 2,
    "MaxMigDeviceCount": 1,
    "EccMode": 2,
    "DefaultEccMode": 1,
    "RemappedRows": 4,
    "RetiredPagesPendingStatus": 1,
    "PowerUsage": 1,
    "EnforcedPowerLimit": 1,
    "PowerManagementDefaultLimit": 1,
    "PerformanceState": 1,
    "PcieReplayCounter": 1,
    "MaxPcieLinkWidth": 1,
    "CurrPcieLinkWidth": 1,
    "MaxPcieLinkGeneration": 1,
    "CurrPcieLinkGeneration": 1,
    "MemoryBusWidth": 1,
    "NumaNodeId": 1,
}
# Each goes past the last that CUDA 12.9 knows, to show how a number that is too high is refused.
FIELDS = range(1, 300)
LINKS = range(20)


def ask_about_identity(ask: Questioner, gpu: Handle) -> None:
    for name in ("Name", "BoardPartNumber", "VbiosVersion"):
        ask(f"nvmlDeviceGet{name}", gpu, text(), len(text()))
    for name in ("UUID", "Serial"):
        ask(f"nvmlDeviceGet{name}", gpu, text(), len(text()), shown=NOTHING)
    ask("nvmlDeviceGetName", gpu, text(), 1, case="no room")
    ask("nvmlDeviceGetPciInfo_v3", gpu, u32(17), shown=slice(4, 9))
    ask("nvmlDeviceGetMigDeviceHandleByIndex", gpu, 0, handle())


def ask_about_state(ask: Questioner, gpu: Handle) -> None:
    for name, answers in PLAIN_GETTERS.items():
        ask(f"nvmlDeviceGet{name}", gpu, *(u32() for _ in range(answers)))
    for name in ("ThrottleReasons", "EventReasons"):
        ask(f"nvmlDeviceGetCurrentClocks{name}", gpu, u64())
    for name in ("ClockInfo", "MaxClockInfo"):
        for number, clock in ((1, "SM"), (2, "memory")):
            ask(f"nvmlDeviceGet{name}", gpu, number, u32(), case=clock)
    ask("nvmlDeviceGetTemperature", gpu, 0, u32())
    ask("nvmlDeviceGetMemoryInfo_v2", gpu, u64(5, version(40, 2)), shown=slice(1, None))
    ask("nvmlDeviceGetMemoryInfo_v2", gpu, u64(5), case="no version")
    ask("nvmlDeviceGetSramEccErrorStatus", gpu, u64(13, version(104, 1)), shown=slice(1, None))
    for kind, errors in enumerate(("corrected", "uncorrected")):
        for counter, period in enumerate(("volatile", "aggregate")):
            ask("nvmlDeviceGetTotalEccErrors", gpu, kind, counter, u64(), case=f"{errors} {period}")
    for name in ("Compute", "Graphics"):
        for suffix in ("_v2", "_v3"):
            ask(f"nvmlDeviceGet{name}RunningProcesses{suffix}", gpu, u32(), None, case="no room")
    ask("nvmlSystemGetProcessName", 2**30, text(), len(text()), case="no such process")


def ask_about_links(ask: Questioner, gpu: Handle) -> None:
    for link in LINKS:
        ask("nvmlDeviceGetNvLinkState", gpu, link, u32(), case=f"link {link}")
        ask("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, link, u32(), case=f"link {link}")
        ask("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, link, u32(17), case=f"link {link}", shown=slice(4, 9))
    ask("nvmlDeviceGetCpuAffinity", gpu, 4, u64(4))
    ask("nvmlDeviceGetP2PStatus", gpu, gpu, 2, u32(), case="NVLink to itself")
    # What is left out is the cluster's UUID.
    ask("nvmlDeviceGetGpuFabricInfo", gpu, u32(7), shown=slice(4, None))
    ask("nvmlDeviceGetGpuFabricInfoV", gpu, u32(9, version(36, 2)), shown=slice(5, None))


def ask_all(index: int) -> None:
    ask, found = Questioner(NVML), handle()
    ask("nvmlDeviceGetCount_v2", u32(), case="before nvmlInit")
    ask("nvmlInit_v2")
    ask("nvmlSystemGetDriverVersion", text(), len(text()))
    ask("nvmlDeviceGetCount_v2", u32())
    ask("nvmlDeviceGetHandleByIndex_v2", 1000, handle(), case="no such GPU")
    if not ask("nvmlDeviceGetHandleByIndex_v2", index, found):
        raise SystemExit("NVML does not show the GPU")
    for subject in (ask_about_identity, ask_about_state, ask_about_links):
        subject(ask, found[0])
    for field in FIELDS:
        # The answer is the value's type, the field's own status, and the low and high halves of the value.
        ask("nvmlDeviceGetFieldValues", found[0], 1, u32(10, field), case=f"field {field}", shown=slice(6, None))
    ask("nvmlShutdown")


if __name__ == "__main__":
    ask_all(int(sys.argv[1]))
