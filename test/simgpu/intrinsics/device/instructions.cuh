#pragma once

// Only the majority of SMs judges what these compute, so they stand in with a mix of the same operands. They are no
// model of the real instructions' numbers.

#include "device/arithmetic.hpp"
#include "device/matrix_operands.hpp"
#include "language.hpp"

namespace gpuenv::device {

inline u32 sm_id() {
    return simgpu::place.sm;
}

/// A thread reads it as it starts, and perhaps as it ends.
inline u64 nanoseconds() {
    return std::exchange(simgpu::place.has_started[threadIdx.x], true) ? simgpu::place.nanoseconds : 0;
}

template <bool through_l1>
Cell load_cached(const Cell* place) {
    return *place;
}

template <Format format>
void multiply_add(const Cell& left, u64 right, u32 (&sums)[4]) {  // NOLINT(modernize-avoid-c-arrays)
    sums[threadIdx.x % 4] += static_cast<u32>((left.low ^ left.high ^ right) * 0x9E3779B97F4A7C15ULL >> 32U);
}

inline u32 halves_and_conversions(u32 a, u32 b, u32 c) {
    return a * b + c;
}

inline u32 special_functions(u32 bits) {
    return ~bits;
}

}  // namespace gpuenv::device
