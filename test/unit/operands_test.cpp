// What the tests of the tensor cores rely on, and a simulated GPU cannot show.
#include <bit>
#include <set>

#include "device/matrix_operands.hpp"
#include "device/tiles.hpp"
#include "support.hpp"

namespace gpuenv::device {
namespace {

/// A tensor core lines its terms up with the largest, and keeps as few as 24 bits of each.
template <typename Tile>
bool is_exact_in_any_order(const Tile& tiles, u32 index) {
    const double addend = tiles.at(index).addend;
    const double unit = std::ldexp(1.0, std::ilogb(addend) - 23);
    double most = std::abs(addend);
    for (u32 k = 0; k < tile_side; ++k) {
        const double product = static_cast<double>(tiles.at(index / tile_side * tile_side + k).left) *
                               tiles.at(k * tile_side + index % tile_side).right;
        if (std::fmod(product, unit) != 0) return false;
        most += std::abs(product);
    }
    return most < 0x1p24 * unit;
}

template <typename Kind>
void check_tiles(int mantissa_bits, int lowest, int highest) {
    std::set<int> exponents;
    int inexact = 0;
    u32 mantissas = 0;
    for (u32 round = 0; round < most_tile_rounds; ++round) {
        const Tiles<Kind> tiles(7, round);
        for (u32 index = round % 61; index < tile_size; index += 61) {
            inexact += is_exact_in_any_order(tiles, index) ? 0 : 1;
            for (const float factor : {tiles.at(index).left, tiles.at(index).right}) {
                exponents.insert(std::ilogb(factor));
                mantissas |= std::bit_cast<u32>(factor) & 0x7FFFFFU;
            }
        }
    }
    CHECK(inexact == 0);
    CHECK(mantissas == ((1U << mantissa_bits) - 1) << (23 - mantissa_bits));
    CHECK(*exponents.begin() == lowest);
    CHECK(*exponents.rbegin() == highest);
    CHECK(std::ssize(exponents) == highest - lowest + 1);
}

/// `exponent` and `used` are masks for one number of `width` bits.
template <Format format>
void check_operands(u32 width, u64 exponent, u64 used) {
    for (const bool is_right : {false, true}) {
        u64 ones = 0;
        u64 zeros = 0;
        int not_finite = 0;
        for (u32 level = 0; level < 2000; ++level) {
            const u64 bits = matrix_operands<format>(random_bits(7, level), level, is_right);
            for (u32 place = 0; place < 64; place += width) {
                ones |= bits >> place & ~0ULL >> (64 - width);
                zeros |= ~bits >> place & used;
                not_finite += (bits >> place & exponent) == exponent ? 1 : 0;
            }
        }
        CHECK(std::tuple(ones, zeros, not_finite) == std::tuple(used, used, 0));
    }
}

}  // namespace

TEST_CASE("The tiles' products are exact, and their factors have every exponent and a whole mantissa") {
    check_tiles<HalfTiles>(10, -14, 15);
    check_tiles<Bf16Tiles>(7, -126, 127);
}

TEST_CASE("The dense products' operands are finite, and set and clear every bit") {
    check_operands<Format::fp8>(8, 0x78, 0xFF);
    check_operands<Format::fp16>(16, 0x7C00, 0xFFFF);
    check_operands<Format::bf16>(16, 0x7F80, 0xFFFF);
    check_operands<Format::tf32>(32, 0x7F800000, 0xFFFFE000);
    check_operands<Format::fp64>(64, 0x7FFULL << 52U, ~0ULL);
}

}  // namespace gpuenv::device
