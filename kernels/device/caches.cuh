#pragma once

// The memory sweep hardly ever hits a cache. These read a table again and again, and count the cells that are right.

#include "device/answer.cuh"

namespace gpuenv::device {

template <bool through_l1>
__device__ inline u64 count_right_cells(const Task& task) {
    const Pattern pattern{reinterpret_cast<u64>(task.table), task.seed, 0};
    u64 right = 0;
#pragma unroll 1
    for (u32 read = 0; read < task.rounds * cache_reads; ++read) {
        const u32 first = read / cache_reads % task.table_chunks * cells_per_block + threadIdx.x;
#pragma unroll
        for (u32 turn = 0; turn < cells_per_thread; ++turn) {
            const Cell cell = load_cached<through_l1>(&task.table[first + turn * block_threads]);
            const Cell expected = cell_at(first + turn * block_threads, pattern);
            right += ((cell.low ^ expected.low) | (cell.high ^ expected.high)) == 0 ? 1 : 0;
        }
    }
    return right;
}

GPUENV_SM_TEST(compute_l1) {
    hand_in(answers, [&] { return count_right_cells<true>(task); });
}

GPUENV_SM_TEST(compute_l2) {
    hand_in(answers, [&] { return count_right_cells<false>(task); });
}

}  // namespace gpuenv::device
