#pragma once

// Other ways to share the memory sweep out: CHOICE(threads in a block, cells for each, whether accesses are streaming).
#define GPUENV_SWEEPS_WITH(CHOICE, threads) \
    CHOICE(threads, 2, 0)                   \
    CHOICE(threads, 4, 0) CHOICE(threads, 8, 0) CHOICE(threads, 2, 1) CHOICE(threads, 4, 1) CHOICE(threads, 8, 1)
#define GPUENV_SWEEP_CHOICES(CHOICE) \
    GPUENV_SWEEPS_WITH(CHOICE, 128) GPUENV_SWEEPS_WITH(CHOICE, 256) GPUENV_SWEEPS_WITH(CHOICE, 512)
