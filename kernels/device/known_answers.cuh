#pragma once

// The tests whose answers the host works out too.

#if __CUDA_ARCH__ >= 700
#include <mma.h>
#endif

#include "device/answer.cuh"
#include "device/tiles.hpp"

namespace gpuenv::device {

template <u64 (*result_of)(u64)>
__device__ inline void hand_in_results(Answer* answers, const Task& task) {
    hand_in(answers, [&] { return share_of(sum_of_results<result_of>(task, threadIdx.x), threadIdx.x); });
}

GPUENV_SM_TEST(compute_integer) {
    hand_in_results<integer_result>(answers, task);
}

GPUENV_SM_TEST(compute_fp32) {
    hand_in_results<fp32_result>(answers, task);
}

GPUENV_SM_TEST(compute_fp64) {
    hand_in_results<fp64_result>(answers, task);
}

GPUENV_SM_TEST(compute_speed_test) {
    hand_in(answers, [&] { return share_of(timed_digest(task, threadIdx.x), threadIdx.x); });
}

extern __shared__ u32 shared_words[];  // NOLINT(modernize-avoid-c-arrays)

/// A pattern and then its inverse over shared memory, a word for each round. Each word is read by another thread than
/// wrote it.
GPUENV_SM_TEST(compute_shared) {
    hand_in(answers, [&] {
        u64 digest = 0;
        for (u32 pass = 0; pass < 2; ++pass) {
            for (u32 i = threadIdx.x; i < task.rounds; i += block_threads)
                shared_words[i] = shared_word(i, task.seed) ^ (0U - pass);
            __syncthreads();
            for (u32 i = block_threads - 1 - threadIdx.x; i < task.rounds; i += block_threads)
                digest += share_of(shared_words[i], i);
            __syncthreads();
        }
        return digest;
    });
}

#if __CUDA_ARCH__ >= 700
/// Each warp works out the same products. Eight warps reach all four of an SM's tensor cores.
template <typename Element, typename Format>
__device__ inline u64 tile_digest(const Task& task) {
    namespace wmma = nvcuda::wmma;
    static_assert(tile_size == block_threads);
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    alignas(32) __shared__ Element factors[2][tile_size];
    alignas(32) __shared__ float addends[tile_size];
    alignas(32) __shared__ float sums[block_threads / warp_threads][tile_size];
    // NOLINTEND(modernize-avoid-c-arrays)
    float* own_sums = sums[threadIdx.x / warp_threads];
    u64 digest = 0;
#pragma unroll 1
    for (u32 round = 0; round < task.rounds; ++round) {
        const TileEntries entries = Tiles<Format>(task.seed, round).at(threadIdx.x);
        factors[0][threadIdx.x] = Element(entries.left);
        factors[1][threadIdx.x] = Element(entries.right);
        addends[threadIdx.x] = entries.addend;
        __syncthreads();
        wmma::fragment<wmma::matrix_a, tile_side, tile_side, tile_side, Element, wmma::row_major> left;
        wmma::fragment<wmma::matrix_b, tile_side, tile_side, tile_side, Element, wmma::row_major> right;
        wmma::fragment<wmma::accumulator, tile_side, tile_side, tile_side, float> sum;
        wmma::load_matrix_sync(left, factors[0], tile_side);
        wmma::load_matrix_sync(right, factors[1], tile_side);
        wmma::load_matrix_sync(sum, addends, tile_side, wmma::mem_row_major);
        wmma::mma_sync(sum, left, right, sum);
        wmma::store_matrix_sync(own_sums, sum, tile_side, wmma::mem_row_major);
        __syncthreads();
        for (u32 i = threadIdx.x % warp_threads; i < tile_size; i += warp_threads)
            digest += share_of(same_bits<u32>(own_sums[i]), round * tile_size + i);
    }
    return digest;
}

GPUENV_SM_TEST(compute_tensor) {
    hand_in(answers, [&] { return tile_digest<half, HalfTiles>(task); });
}
#endif

#if __CUDA_ARCH__ >= 800
GPUENV_SM_TEST(compute_bf16) {
    hand_in(answers, [&] { return tile_digest<__nv_bfloat16, Bf16Tiles>(task); });
}
#endif

}  // namespace gpuenv::device
