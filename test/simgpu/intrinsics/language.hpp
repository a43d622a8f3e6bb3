#pragma once

// CUDA's keywords and built-ins, for a CPU that runs one thread of a kernel at a time.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "lane_fault.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
// It has every kernel. The simulated driver offers those that the real code for the GPU's architecture has.
#define __CUDA_ARCH__ 1200
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 9
#define __global__
#define __device__
#define __shared__ thread_local
#define __launch_bounds__(threads)
void __syncthreads();

namespace simgpu {

inline constexpr unsigned most_threads = 512;
/// The thread that runs on an SM's bad lane.
inline constexpr unsigned unlucky_thread = 96;

struct Index {
    unsigned x = 0;
};

struct Place {
    Index thread;
    Index block;
    unsigned sm = 0;
    bool is_broken = false;  ///< One thread's digest gets a wrong bit.
    const LaneFault* fault = nullptr;
    unsigned long long nanoseconds = 0;  ///< What the block takes.
    std::array<bool, most_threads> has_started{};
};

inline thread_local Place place;

/// Null unless this thread has a bad lane of the unit.
inline const LaneFault* fault_of(MultiplyUnit unit) {
    return place.fault != nullptr && place.fault->unit == unit && place.thread.x == unlucky_thread ? place.fault
                                                                                                   : nullptr;
}

template <typename Bits, typename Number>
Number fused_multiply_add(MultiplyUnit unit, Number a, Number b, Number c) {
    const LaneFault* fault = fault_of(unit);
    if (fault == nullptr) return std::fma(a, b, c);
    const auto at = [&](char port, Number number) {
        return std::bit_cast<Number>(static_cast<Bits>(fault->through(port, std::bit_cast<Bits>(number))));
    };
    const auto d = std::bit_cast<Bits>(std::fma(at('a', a), at('b', b), at('c', c)));
    return std::bit_cast<Number>(static_cast<Bits>(fault->result(std::bit_cast<Bits>(a), std::bit_cast<Bits>(b), d)));
}

/// Every thread's `value`, from the first of this warp on. Two sets take turns, so that one barrier is enough.
inline const unsigned* gather_in_warp(unsigned value) {
    thread_local std::array<std::array<unsigned, most_threads>, 2> values;
    thread_local std::array<unsigned, most_threads> turns;
    auto& set = values[++turns[place.thread.x] % 2];
    set[place.thread.x] = value;
    __syncthreads();
    return &set[place.thread.x / 32 * 32];
}

}  // namespace simgpu

#define threadIdx simgpu::place.thread
#define blockIdx simgpu::place.block

namespace gpuenv::device {

inline float fmaf(float a, float b, float c) {
    return simgpu::fused_multiply_add<std::uint32_t>(simgpu::MultiplyUnit::fp32, a, b, c);
}

inline double fma(double a, double b, double c) {
    return simgpu::fused_multiply_add<std::uint64_t>(simgpu::MultiplyUnit::fp64, a, b, c);
}

template <typename Word>
Word atomicAdd(Word* word, Word value) {
    const bool wrong = simgpu::place.is_broken && threadIdx.x == simgpu::unlucky_thread;
    return std::exchange(*word, *word + value + (wrong ? 1 : 0));
}

template <typename Word>
void atomicMax(Word* word, Word value) {
    *word = std::max(*word, value);
}

template <typename Word>
void atomicOr(Word* word, Word value) {
    *word |= value;
}

template <typename Word>
void atomicXor(Word* word, Word value) {
    *word ^= value;
}

inline unsigned __shfl_sync(unsigned /*lanes*/, unsigned value, int lane) {
    return simgpu::gather_in_warp(value)[lane % 32];
}

inline unsigned __shfl_xor_sync(unsigned /*lanes*/, unsigned value, int mask) {
    return simgpu::gather_in_warp(value)[(threadIdx.x ^ mask) % 32];
}

inline unsigned __shfl_up_sync(unsigned /*lanes*/, unsigned value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return simgpu::gather_in_warp(value)[lane >= distance ? lane - distance : lane];
}

inline unsigned __shfl_down_sync(unsigned /*lanes*/, unsigned value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return simgpu::gather_in_warp(value)[lane + distance < 32 ? lane + distance : lane];
}

inline unsigned __ballot_sync(unsigned /*lanes*/, unsigned vote) {
    const unsigned* votes = simgpu::gather_in_warp(vote);
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < 32; ++lane) ballot |= (votes[lane] != 0 ? 1U : 0U) << lane;
    return ballot;
}

struct alignas(16) ulonglong2 {
    unsigned long long x, y;
};

inline ulonglong2 __ldcs(const ulonglong2* place) {
    ulonglong2 value{};
    std::memcpy(&value, place, sizeof value);
    return value;
}

inline void __stcs(ulonglong2* place, ulonglong2 value) {
    std::memcpy(place, &value, sizeof value);
}

}  // namespace gpuenv::device
// NOLINTEND(bugprone-reserved-identifier)
