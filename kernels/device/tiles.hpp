#pragma once

// Matrix products that a tensor core gets exactly, however it orders and rounds its sums.
//
// Each entry is a whole number times a power of two: its row's in the left tile, its column's in the right one, and
// both in the addend. So all terms of one result are whole multiples of one unit. The addend is from 2^23 to 7 * 2^21
// units, which fills FP32's mantissa, and the products add up to under 2^21.

#include "device/arithmetic.hpp"

namespace gpuenv::device {

/// A full mantissa meets a short one. The sides take turns.
struct HalfTiles {
    static constexpr int long_bits = 11, short_bits = 6, lowest_exponent = -14, highest_exponent = 15;
};

struct Bf16Tiles {
    static constexpr int long_bits = 8, short_bits = 8, lowest_exponent = -126, highest_exponent = 127;
};

/// The entries at one place of the three tiles.
struct TileEntries {
    float left, right, addend;
};

/// The tiles of one round.
template <typename Format>
class Tiles {
public:
    GPUENV_ANYWHERE Tiles(u64 seed, u32 round)
        : key_(random_bits(seed, round)),
          rows_(random_bits(key_, tile_size)),
          columns_(random_bits(key_, tile_size + 1)),
          shift_(static_cast<int>(static_cast<u32>(key_ >> 32U) % (most_shift + 1))),
          round_(round) {}

    [[nodiscard]] GPUENV_ANYWHERE TileEntries at(u32 index) const {
        const u32 row = index / tile_side;
        const u32 column = index % tile_side;
        // The tiles are shifted in opposite ways, which keeps their products in range.
        const int of_row = lowest_scale + shift_ + static_cast<int>(rows_ >> 4 * row & 15U);
        const int of_column = lowest_scale + most_shift - shift_ + static_cast<int>(columns_ >> 4 * column & 15U);
        const u64 bits = random_bits(key_, index);
        auto addend = static_cast<u32>(bits >> 32U);
        addend &= ~(addend >> 1U & 1U << 21U);
        return {
            number(static_cast<u32>(bits) << 11U, (column + round_) % 2 == 0 ? Format::long_bits : Format::short_bits,
                   of_row),
            number(static_cast<u32>(bits), (row + round_) % 2 == 1 ? Format::long_bits : Format::short_bits, of_column),
            number(addend, 24, of_row + of_column)};
    }

private:
    static constexpr int lowest_scale = Format::lowest_exponent - (Format::short_bits - 1);
    static constexpr int most_shift = Format::highest_exponent - (Format::long_bits - 1) - 15 - lowest_scale;

    /// A whole number of exactly `significant` bits, times 2^`scale`. `bits` has its sign and mantissa.
    static GPUENV_ANYWHERE float number(u32 bits, int significant, int scale) {
        const u32 kept = 0x807FFFFFU & ~0U << static_cast<u32>(24 - significant);
        return same_bits<float>((bits & kept) | static_cast<u32>(127 + scale + significant - 1) << 23U);
    }

    u64 key_, rows_, columns_;
    int shift_;
    u32 round_;
};

}  // namespace gpuenv::device
