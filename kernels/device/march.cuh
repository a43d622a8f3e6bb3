#pragma once

// The three passes of the march test over memory, for any way of sharing the work out.

#include "device/arithmetic.hpp"

namespace gpuenv::device {

/// A block takes `threads * cells` cells in a row, and a buffer is a whole number of blocks. So there is no bound to
/// test, and each warp's access is 512 contiguous bytes.
template <u32 threads, u32 cells>
struct BlockShape {
    static constexpr u32 turns = cells;

    static __device__ u64 index(u32 turn) {
        return static_cast<u64>(blockIdx.x) * (threads * cells) + turn * threads + threadIdx.x;
    }
    static __device__ Cell load(const Cell* place) { return *place; }
    static __device__ void store(Cell* place, Cell cell) { *place = cell; }
};

template <typename Shape>
__device__ inline void fill_block(Cell* __restrict__ cells, const Pattern& pattern) {
#pragma unroll
    for (u32 turn = 0; turn < Shape::turns; ++turn)
        Shape::store(&cells[Shape::index(turn)], cell_at(Shape::index(turn), pattern));
}

__device__ inline void note_mismatch(const u64* word, u64 wrong_bits, Mismatches* mismatches) {
    if (wrong_bits == 0 || *static_cast<volatile u64*>(&mismatches->count) >= counting_limit) return;
    const auto address = reinterpret_cast<u64>(word);
    const u64 earlier = atomicAdd(&mismatches->count, 1ULL);
    if (earlier < samples_kept) mismatches->addresses[earlier] = address;
    atomicMax(&mismatches->lowest_inverted, ~address);
    atomicOr(&mismatches->bits, wrong_bits);
}

/// With `inverts`, each cell then gets the inverse of what it should have held.
template <typename Shape, bool inverts>
__device__ inline void verify_block(Cell* __restrict__ cells, const Pattern& pattern, Mismatches* mismatches) {
    Cell wrong[Shape::turns];  // NOLINT(modernize-avoid-c-arrays)
#pragma unroll
    for (u32 turn = 0; turn < Shape::turns; ++turn) wrong[turn] = Shape::load(&cells[Shape::index(turn)]);
    u64 any = 0;
#pragma unroll
    for (u32 turn = 0; turn < Shape::turns; ++turn) {
        const Cell expected = cell_at(Shape::index(turn), pattern);
        if constexpr (inverts) Shape::store(&cells[Shape::index(turn)], {~expected.low, ~expected.high});
        wrong[turn] = {wrong[turn].low ^ expected.low, wrong[turn].high ^ expected.high};
        any |= wrong[turn].low | wrong[turn].high;
    }
    if (threadIdx.x == 0) atomicAdd(&mismatches->blocks, 1ULL);
    if (any == 0) return;
#pragma unroll
    for (u32 turn = 0; turn < Shape::turns; ++turn) {
        note_mismatch(&cells[Shape::index(turn)].low, wrong[turn].low, mismatches);
        note_mismatch(&cells[Shape::index(turn)].high, wrong[turn].high, mismatches);
    }
}

}  // namespace gpuenv::device
