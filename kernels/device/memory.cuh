#pragma once

#include "device/march.cuh"

namespace gpuenv::device {

using SweepShape = BlockShape<block_threads, cells_per_thread>;

extern "C" __global__ void __launch_bounds__(block_threads) fill_memory(Cell* cells, Pattern pattern) {
    fill_block<SweepShape>(cells, pattern);
}

extern "C" __global__ void __launch_bounds__(block_threads)
    invert_memory(Cell* cells, Pattern pattern, Mismatches* mismatches) {
    verify_block<SweepShape, true>(cells, pattern, mismatches);
}

extern "C" __global__ void __launch_bounds__(block_threads)
    verify_memory(Cell* cells, Pattern pattern, Mismatches* mismatches) {
    verify_block<SweepShape, false>(cells, pattern, mismatches);
}

}  // namespace gpuenv::device
