#pragma once

// The tests that keep one unit busy, and that the majority of SMs judges. A kernel is missing from the code for a GPU
// that lacks its unit.

#include "device/answer.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): these are registers.
namespace gpuenv::device {

/// `step` gives a round's result from its random bits.
template <typename Step>
__device__ inline void hand_in_rounds(Answer* answers, const Task& task, Step step) {
    hand_in(answers, [&] {
        u64 digest = threadIdx.x;
#pragma unroll 1
        for (u32 round = 0; round < task.rounds; ++round)
            digest = scramble(digest + step(random_bits(task.seed + threadIdx.x, round), round));
        return digest;
    });
}

/// Four sums that do not wait for each other, and enough products for each to outweigh making the operands.
template <Format format>
__device__ inline void hand_in_products(Answer* answers, const Task& task) {
    hand_in_rounds(answers, task, [&](u64 bits, u32 round) {
        const auto level = static_cast<u32>(task.seed >> 40U) + round;
        const auto next = [&](bool is_right) {
            return matrix_operands<format>(bits = scramble(bits), level, is_right);
        };
        const Cell left[] = {{next(false), next(false)}, {next(false), next(false)}};
        const u64 right[] = {next(true), next(true)};
        u32 sums[4][4] = {};
#pragma unroll 2
        for (u32 turn = 0; turn < 16; ++turn) {
#pragma unroll
            for (u32 i = 0; i < 4; ++i) multiply_add<format>(left[i / 2], right[i % 2], sums[i]);
        }
        u64 digest = 0;
#pragma unroll
        for (u32 i = 0; i < 16; ++i) digest += static_cast<u64>(sums[i / 4][i % 4]) * (0x9E3779B1U + 2 * i);
        return digest;
    });
}

#if __CUDA_ARCH__ >= 700
GPUENV_SM_TEST(compute_dense_fp16) {
    hand_in_products<Format::fp16>(answers, task);
}
#endif

#if __CUDA_ARCH__ >= 750
GPUENV_SM_TEST(compute_dense_int8) {
    hand_in_products<Format::int8>(answers, task);
}
#endif

#if __CUDA_ARCH__ >= 800
GPUENV_SM_TEST(compute_dense_bf16) {
    hand_in_products<Format::bf16>(answers, task);
}

GPUENV_SM_TEST(compute_dense_tf32) {
    hand_in_products<Format::tf32>(answers, task);
}

GPUENV_SM_TEST(compute_dense_fp64) {
    hand_in_products<Format::fp64>(answers, task);
}
#endif

// The GPUs between these convert the operands of this instruction to FP16. It came with CUDA 12.4.
#if (__CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200) && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1204
GPUENV_SM_TEST(compute_dense_fp8) {
    hand_in_products<Format::fp8>(answers, task);
}
#endif

GPUENV_SM_TEST(compute_halves) {
    hand_in_rounds(answers, task, [](u64 bits, u32) -> u64 {
        return halves_and_conversions(static_cast<u32>(bits), static_cast<u32>(bits >> 32U),
                                      static_cast<u32>(scramble(bits)));
    });
}

GPUENV_SM_TEST(compute_special) {
    hand_in_rounds(answers, task, [](u64 bits, u32) {
        return static_cast<u64>(special_functions(static_cast<u32>(bits >> 32U))) << 32U |
               special_functions(static_cast<u32>(bits));
    });
}

GPUENV_SM_TEST(compute_shuffles) {
    hand_in_rounds(answers, task, [](u64 bits, u32 round) {
        constexpr u32 all_lanes = ~0U;
        auto value = static_cast<u32>(bits);
        value += 3 * __shfl_sync(all_lanes, value, static_cast<int>(bits >> 59U));
        value += 5 * __shfl_xor_sync(all_lanes, value, static_cast<int>(1 + round % 31));
        value += 6 * __shfl_up_sync(all_lanes, value, 1 + round % 7);
        value += 10 * __shfl_down_sync(all_lanes, value, 1 + round % 5);
        return static_cast<u64>(__ballot_sync(all_lanes, value >> 31U)) << 32U | value;
    });
}

/// Only operations whose outcome does not depend on their order: in shared memory, and in L2 on the block's digest.
GPUENV_SM_TEST(compute_atomics) {
    __shared__ u32 words[3][block_threads];
    hand_in_rounds(answers, task, [&](u64 bits, u32) {
        for (auto& kind : words) kind[threadIdx.x] = 0;
        __syncthreads();
        const auto value = static_cast<u32>(bits);
        atomicAdd(&words[0][bits >> 32U & 255U], value);
        atomicXor(&words[1][bits >> 40U & 255U], value);
        atomicMax(&words[2][bits >> 48U & 255U], value);
        atomicAdd(&answers[blockIdx.x].digest, bits);
        __syncthreads();
        return share_of(static_cast<u64>(words[0][threadIdx.x]) << 32U | words[1][threadIdx.x], words[2][threadIdx.x]);
    });
}

// With its other registers, a thread has the most that it may, and one block then has all of an SM's.
#if __CUDA_ARCH__ == 530 || __CUDA_ARCH__ == 620
constexpr u32 held_words = 104;
#else
constexpr u32 held_words = 246;
#endif

/// Each step can be undone, so a bit that has once been wrong stays in the digest.
GPUENV_SM_TEST(compute_registers) {
    hand_in(answers, [&] {
        u32 words[held_words];
        auto word = static_cast<u32>(random_bits(task.seed, threadIdx.x));
#pragma unroll
        for (u32 i = 0; i < held_words; ++i) words[i] = word = word * 0x2C9277B5U + 0xAC564B05U;
#pragma unroll 1
        for (u32 round = 0; round < task.rounds; ++round) {
#pragma unroll
            for (u32 i = 0; i < held_words; ++i)
                words[i] = (words[i] << 7U | words[i] >> 25U) + words[(i + 37) % held_words];
        }
        u32 digest = 0;
#pragma unroll
        for (u32 i = 0; i < held_words; ++i) digest = digest * 0x9E3779B1U + words[i];
        return share_of(digest, threadIdx.x);
    });
}

}  // namespace gpuenv::device
// NOLINTEND(modernize-avoid-c-arrays)
