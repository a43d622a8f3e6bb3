"""Prints a GPU's power, SM clock and temperature ten times a second, until it is killed."""

from __future__ import annotations

import ctypes
import sys
import time

from .nvidia import NVML, call, must, nvml_gpu, u32

NVML_CLOCK_SM = 1
NVML_TEMPERATURE_GPU = 0


def sample(index: int) -> None:
    nvml = ctypes.CDLL(NVML)
    must(nvml, "nvmlInit_v2")
    gpu, milliwatts, limit, clock, heat = nvml_gpu(nvml, index), u32(), u32(), u32(), u32()
    call(nvml, "nvmlDeviceGetEnforcedPowerLimit", gpu, limit)
    print("seconds watts limit_watts sm_mhz celsius", flush=True)
    start = time.monotonic()
    while True:
        must(nvml, "nvmlDeviceGetPowerUsage", gpu, milliwatts)
        call(nvml, "nvmlDeviceGetClockInfo", gpu, NVML_CLOCK_SM, clock)
        call(nvml, "nvmlDeviceGetTemperature", gpu, NVML_TEMPERATURE_GPU, heat)
        print(f"{time.monotonic() - start:.2f}", milliwatts[0] / 1000, limit[0] / 1000, clock[0], heat[0], flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    sample(int(sys.argv[1]))
