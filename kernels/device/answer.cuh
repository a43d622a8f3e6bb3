#pragma once

#include "device/arithmetic.hpp"
#include "device/instructions.cuh"

// In the test of an SM, every block does the same work. It writes down its answer, its time and the SM that it ran on.
#define GPUENV_SM_TEST(name) \
    extern "C" __global__ void __launch_bounds__(block_threads) name(Answer* answers, const Task task)

namespace gpuenv::device {

/// `work` gives this thread's part of the digest.
template <typename Work>
__device__ inline void hand_in(Answer* answers, Work work) {
    const u64 start = nanoseconds();
    Answer& answer = answers[blockIdx.x];
    atomicAdd(&answer.digest, work());
    if (threadIdx.x % warp_threads == 0) atomicMax(&answer.nanoseconds, nanoseconds() - start);
    if (threadIdx.x == 0) {
        answer.sm = sm_id();
        answer.is_given = 1;
    }
}

}  // namespace gpuenv::device
