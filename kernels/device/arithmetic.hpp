#pragma once

// Sums that a GPU and the host both work out, and must agree on to the bit. Each step is one IEEE operation that cannot
// give a NaN, and every result goes into the digest, so that no error can fade away.

#include <cmath>
#include <cstring>

#include "device/layout.hpp"

namespace gpuenv::device {

/// One to one, so that a wrong input always gives a wrong output.
GPUENV_ANYWHERE u64 scramble(u64 x) {
    x = (x ^ (x >> 32U)) * 0x9E3779B97F4A7C15ULL;
    return x ^ (x >> 29U);
}

/// No two addresses hold the same value, so a write that lands at another address shows.
GPUENV_ANYWHERE Cell cell_at(u64 index, const Pattern& pattern) {
    const u64 low = scramble((pattern.origin + index * sizeof(Cell)) ^ pattern.seed);
    return {low ^ pattern.mask, ~(low << 23U | low >> 41U) ^ pattern.mask};
}

template <typename To, typename From>
GPUENV_ANYWHERE To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/// A value's share of a digest. Shares add up in any order.
GPUENV_ANYWHERE u64 share_of(u64 value, u64 place) {
    return scramble(value + place * 0xD1B54A32D192ED03ULL);
}

GPUENV_ANYWHERE u64 random_bits(u64 seed, u64 place) {
    return scramble(share_of(seed, place));
}

GPUENV_ANYWHERE u64 integer_result(u64 bits) {
    const auto a = static_cast<u32>(bits);
    const auto b = static_cast<u32>(bits >> 32U);
    const u32 shift = b & 31U;
    const u32 mixed = ((a << shift) | (b >> (31U - shift))) - (a & ~b) + (a < b ? a : b) + a / (b >> 16U | 1U);
    return static_cast<u64>(a) * b + mixed;
}

template <typename Number>
struct FmaOperands {
    Number a, b, c;
};

/// Every finite number can be a factor. The addend is near their product, so that neither hides the other's bits.
template <typename Number, typename Bits, u32 mantissa_bits>
GPUENV_ANYWHERE FmaOperands<Number> fma_operands(u64 bits) {
    constexpr int infinite = (1 << (8 * sizeof(Bits) - 1 - mantissa_bits)) - 1;
    constexpr int bias = infinite / 2;
    const auto finite = [](int exponent) { return exponent < 0 ? 0 : exponent < infinite ? exponent : infinite - 1; };
    const auto number = [](u64 rest, int exponent) {
        constexpr Bits exponent_field = static_cast<Bits>(infinite) << mantissa_bits;
        return same_bits<Number>((static_cast<Bits>(rest) & ~exponent_field) | static_cast<Bits>(exponent)
                                                                                   << mantissa_bits);
    };
    const int first = finite(static_cast<int>(bits >> 52U) & infinite);
    int second = finite(static_cast<int>(bits >> 40U) & infinite);
    if (first + second < bias || first + second >= bias + infinite) second ^= bias + 1;
    const int third = finite(first + second - bias + static_cast<int>(bits >> 32U & 31U) - 16);
    return {number(share_of(bits, 1), first), number(share_of(bits, 2), second), number(share_of(bits, 3), third)};
}

GPUENV_ANYWHERE u64 fp32_result(u64 bits) {
    const auto operands = fma_operands<float, u32, 23>(bits);
    return same_bits<u32>(fmaf(operands.a, operands.b, operands.c));
}

GPUENV_ANYWHERE u64 fp64_result(u64 bits) {
    const auto operands = fma_operands<double, u64, 52>(bits);
    return same_bits<u64>(fma(operands.a, operands.b, operands.c));
}

/// Every thread goes through the same operands, each from its own starting place. So every lane meets them all, and
/// the host need only work them out once.
template <u64 (*result_of)(u64)>
GPUENV_ANYWHERE u64 sum_of_results(const Task& task, u32 thread) {
    u64 sum = 0;
    for (u32 round = 0, index = thread % task.rounds; round < task.rounds; ++round) {
        sum += share_of(result_of(random_bits(task.seed, index)), index);
        index = index + 1 == task.rounds ? 0 : index + 1;
    }
    return sum;
}

/// Sites' baselines for `sm-speed` hold the speed of this loop, so a round must keep its cost.
GPUENV_ANYWHERE u64 timed_digest(const Task& task, u32 thread) {
    const auto number = [](u64 bits) { return same_bits<float>((static_cast<u32>(bits) & 0x83FFFFFFU) | 0x40000000U); };
    u64 digest = scramble(task.seed + thread % warp_threads);
    for (u32 round = 0; round < task.rounds; ++round) {
        const float a = number(digest);
        const float b = number(digest >> 32U);
        const float first = fmaf(a, b, number(digest >> 16U));
        const float second = fmaf(first, a, b);
        digest = scramble(digest + (static_cast<u64>(same_bits<u32>(first)) << 32U | same_bits<u32>(second)));
    }
    return digest;
}

GPUENV_ANYWHERE u32 shared_word(u32 index, u64 seed) {
    return static_cast<u32>(scramble(seed + index));
}

}  // namespace gpuenv::device
