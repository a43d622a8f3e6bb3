#pragma once

#include "device/layout.hpp"

namespace gpuenv::device {

enum class Format { fp16, bf16, tf32, fp64, fp8, int8 };

/// Two registers of a tensor core's operands, from random `bits`.
///
/// All numbers of one side have exponents within four of each other, so that every product shows in the sum. `level`
/// says where in the whole range those lie, and the right side lies opposite the left one. None is infinite or a NaN.
template <Format format>
GPUENV_ANYWHERE u64 matrix_operands(u64 bits, u32 level, bool is_right) {
    constexpr u32 width = format == Format::fp64 ? 64 : format == Format::tf32 ? 32 : format >= Format::fp8 ? 8 : 16;
    constexpr u32 exponent_bits = format == Format::fp64   ? 11
                                  : format == Format::fp16 ? 5
                                  : format == Format::fp8  ? 4
                                                           : 8;
    if constexpr (format == Format::int8) {
        return bits;
    } else {
        constexpr u64 in_each = ~0ULL / (~0ULL >> (64 - width));
        constexpr u32 level_place = width - 1 - exponent_bits + 2;
        constexpr u64 unused = format == Format::tf32 ? 0x1FFFU : 0;
        constexpr u64 random_part = 1ULL << (width - 1) | (((1ULL << level_place) - 1) & ~unused);
        constexpr u32 levels = (1U << (exponent_bits - 2)) - 1;
        const u64 own_level = is_right ? levels - 1 - level % levels : level % levels;
        return (bits & random_part * in_each) | (own_level << level_place) * in_each;
    }
}

}  // namespace gpuenv::device
