#pragma once

// Sums that a GPU and the host both work out, and must agree on to the bit. Each step is one IEEE operation with no
// denormal in reach, and every intermediate result goes into the digest, so that no error can fade away.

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

GPUENV_ANYWHERE u64 integer_digest(u32 thread, u64 seed, u32 rounds) {
    u64 digest = scramble(seed + thread);
    for (u32 round = 0; round < rounds; ++round) {
        const auto a = static_cast<u32>(digest);
        const auto b = static_cast<u32>(digest >> 32U);
        const u32 shift = b & 31U;
        const u32 mixed = ((a << shift) | (b >> (31U - shift))) - (a & ~b) + (a < b ? a : b) + a / (b >> 16U | 1U);
        digest = scramble(digest + static_cast<u64>(a) * b + mixed + round);
    }
    return digest;
}

// The operands have random signs and mantissas, and exponents from 0 to 7.

GPUENV_ANYWHERE u64 fp32_digest(u32 thread, u64 seed, u32 rounds) {
    const auto number = [](u64 bits) { return same_bits<float>((static_cast<u32>(bits) & 0x83FFFFFFU) | 0x40000000U); };
    u64 digest = scramble(seed + thread);
    for (u32 round = 0; round < rounds; ++round) {
        const float a = number(digest);
        const float b = number(digest >> 32U);
        const float first = fmaf(a, b, number(digest >> 16U));
        const float second = fmaf(first, a, b);
        digest = scramble(digest + (static_cast<u64>(same_bits<u32>(first)) << 32U | same_bits<u32>(second)));
    }
    return digest;
}

GPUENV_ANYWHERE u64 fp64_digest(u32 thread, u64 seed, u32 rounds) {
    const auto number = [](u64 bits) { return same_bits<double>((bits & 0x807FFFFFFFFFFFFFULL) | 1ULL << 62U); };
    u64 digest = scramble(seed + thread);
    for (u32 round = 0; round < rounds; ++round) {
        const double result = fma(number(digest), number(digest << 21U | digest >> 43U), number(~digest << 9U));
        digest = scramble(digest + same_bits<u64>(result));
    }
    return digest;
}

GPUENV_ANYWHERE u32 shared_word(u32 index, u64 seed) {
    return static_cast<u32>(scramble(seed + index));
}

/// Whole numbers from -32 to 31. Their sums of products stay under 2^21, so they are exact in any order of adding.
struct HalfTiles {
    static constexpr u32 passes = 4;

    static GPUENV_ANYWHERE int entry(u64 bits) { return static_cast<int>(bits >> 58U) - 32; }
};

/// Whole numbers from 128 to 255 with either sign, which fill BF16's mantissa. The sums of one pass stay under 2^24.
struct Bf16Tiles {
    static constexpr u32 passes = 1;

    static GPUENV_ANYWHERE int entry(u64 bits) {
        const int size = static_cast<int>(bits >> 56U | 128U);
        return bits >> 63U == 0 ? size : -size;
    }
};

template <typename Tiles>
GPUENV_ANYWHERE int tile_entry(u32 index, u32 batch, u64 seed) {
    return Tiles::entry(scramble(seed + (static_cast<u64>(batch) << 32U) + index));
}

/// A value's share of a digest. Shares add up in any order.
GPUENV_ANYWHERE u64 share_of(u64 value, u64 place) {
    return scramble(value + scramble(place + 1));
}

}  // namespace gpuenv::device
