#pragma once

#if __CUDA_ARCH__ >= 700
#include <mma.h>
#endif

#include "device/arithmetic.hpp"
#include "device/sm_id.cuh"

// Every block of these kernels does the same work, and writes down its answer and the SM that it ran on.

namespace gpuenv::device {

__device__ inline void hand_in(u64 digest, Answer* answers) {
    atomicAdd(&answers[blockIdx.x].digest, digest);
    if (threadIdx.x == 0) answers[blockIdx.x].sm = sm_id();
}

extern "C" __global__ void __launch_bounds__(block_threads) compute_integer(Answer* answers, u64 seed, u32 rounds) {
    hand_in(integer_digest(threadIdx.x, seed, rounds), answers);
}

extern "C" __global__ void __launch_bounds__(block_threads) compute_fp32(Answer* answers, u64 seed, u32 rounds) {
    hand_in(fp32_digest(threadIdx.x, seed, rounds), answers);
}

extern "C" __global__ void __launch_bounds__(block_threads) compute_fp64(Answer* answers, u64 seed, u32 rounds) {
    hand_in(fp64_digest(threadIdx.x, seed, rounds), answers);
}

extern __shared__ u32 shared_words[];  // NOLINT(modernize-avoid-c-arrays)

/// A pattern and then its inverse over `words` of shared memory. Each word is read by another thread than wrote it.
extern "C" __global__ void __launch_bounds__(block_threads) compute_shared(Answer* answers, u64 seed, u32 words) {
    u64 digest = 0;
    for (u32 pass = 0; pass < 2; ++pass) {
        for (u32 i = threadIdx.x; i < words; i += block_threads) shared_words[i] = shared_word(i, seed) ^ (0U - pass);
        __syncthreads();
        for (u32 i = block_threads - 1 - threadIdx.x; i < words; i += block_threads) {
            digest += share_of(shared_words[i], i);
        }
        __syncthreads();
    }
    hand_in(digest, answers);
}

#if __CUDA_ARCH__ >= 700
/// Each warp works out the same products. Eight warps reach all four of an SM's tensor cores.
template <typename Element, typename Tiles>
__device__ inline u64 tensor_digest(u64 seed, u32 batches) {
    namespace wmma = nvcuda::wmma;
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    alignas(32) __shared__ Element operands[2 * tiles * tile_size];
    alignas(32) __shared__ float sums[block_threads / warp_threads][tile_size];
    // NOLINTEND(modernize-avoid-c-arrays)
    float* own_sums = sums[threadIdx.x / warp_threads];
    u64 digest = 0;
    for (u32 batch = 0; batch < batches; ++batch) {
        for (u32 i = threadIdx.x; i < 2 * tiles * tile_size; i += block_threads) {
            operands[i] = Element(static_cast<float>(tile_entry<Tiles>(i, batch, seed)));
        }
        __syncthreads();
        wmma::fragment<wmma::matrix_a, tile_side, tile_side, tile_side, Element, wmma::row_major> left;
        wmma::fragment<wmma::matrix_b, tile_side, tile_side, tile_side, Element, wmma::row_major> right;
        wmma::fragment<wmma::accumulator, tile_side, tile_side, tile_side, float> sum;
        wmma::fill_fragment(sum, 0.0F);
#pragma unroll 1
        for (u32 pair = 0; pair < tiles * tiles; ++pair) {
            wmma::load_matrix_sync(left, &operands[pair / tiles * tile_size], tile_side);
            wmma::load_matrix_sync(right, &operands[(tiles + pair % tiles) * tile_size], tile_side);
            for (u32 pass = 0; pass < Tiles::passes; ++pass) wmma::mma_sync(sum, left, right, sum);
        }
        wmma::store_matrix_sync(own_sums, sum, tile_side, wmma::mem_row_major);
        __syncthreads();
        for (u32 i = threadIdx.x % warp_threads; i < tile_size; i += warp_threads) {
            // Adding zero turns -0 into +0. Which of the two a sum of zero gives is not specified.
            digest += share_of(same_bits<u32>(own_sums[i] + 0.0F), batch * tile_size + i);
        }
    }
    return digest;
}

extern "C" __global__ void __launch_bounds__(block_threads) compute_tensor(Answer* answers, u64 seed, u32 batches) {
    hand_in(tensor_digest<half, HalfTiles>(seed, batches), answers);
}
#endif

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void __launch_bounds__(block_threads) compute_bf16(Answer* answers, u64 seed, u32 batches) {
    hand_in(tensor_digest<__nv_bfloat16, Bf16Tiles>(seed, batches), answers);
}
#endif

}  // namespace gpuenv::device
