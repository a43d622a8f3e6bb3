#pragma once

// The tensor cores' 16x16x16 product. A warp's first thread does all of it, and the 16-bit types are floats that
// keep only as many bits as the real ones.

#include <array>

#include "language.hpp"

template <simgpu::MultiplyUnit own_unit, int mantissa_bits>
struct ShortFloat {
    static constexpr simgpu::MultiplyUnit unit = own_unit;
    static constexpr int bias = (1 << (14 - mantissa_bits)) - 1;

    ShortFloat() = default;
    explicit ShortFloat(float exact) : value(from_bits(bits_of(exact))) {}
    operator float() const { return value; }

    /// It cuts off what does not fit, so that an operand which would need rounding gives a wrong answer.
    static std::uint64_t bits_of(float normal) {
        const auto bits = std::bit_cast<std::uint32_t>(normal);
        const int exponent = std::clamp(static_cast<int>(bits >> 23U & 255U) - 127 + bias, 0, 2 * bias + 1);
        return bits >> 31U << 15U | exponent << mantissa_bits | (bits & 0x7FFFFFU) >> (23 - mantissa_bits);
    }

    static float from_bits(std::uint64_t bits) {
        const int exponent = static_cast<int>((bits & 0x7FFFU) >> mantissa_bits);
        const auto mantissa = static_cast<std::uint32_t>(bits & ((1U << mantissa_bits) - 1));
        const int wide_exponent = exponent == 2 * bias + 1 ? 255 : exponent - bias + 127;
        const float size = exponent == 0 ? std::ldexp(static_cast<float>(mantissa), 1 - bias - mantissa_bits)
                                         : std::bit_cast<float>(wide_exponent << 23 | mantissa << (23 - mantissa_bits));
        return (bits & 0x8000U) != 0 ? -size : size;
    }

    float value;
};

using half = ShortFloat<simgpu::MultiplyUnit::fp16, 10>;
using __nv_bfloat16 = ShortFloat<simgpu::MultiplyUnit::bf16, 7>;  // NOLINT(bugprone-reserved-identifier)

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
enum layout_t { mem_row_major };

inline constexpr std::size_t side = 16;
using Tile = std::array<float, side * side>;

template <typename Use, int M, int N, int K, typename Element, typename Layout = void>
struct fragment : Tile {
    static_assert(M == side && N == side && K == side);
};

inline bool leads_warp() {
    return threadIdx.x % 32 == 0;
}

template <typename Element>
void load_matrix_sync(Tile& tile, const Element* from, std::size_t stride, layout_t /*layout*/ = mem_row_major) {
    for (std::size_t row = 0; leads_warp() && row < side; ++row)
        std::copy_n(from + row * stride, side, &tile[row * side]);
}

inline void store_matrix_sync(float* to, const Tile& tile, std::size_t stride, layout_t /*layout*/) {
    for (std::size_t row = 0; leads_warp() && row < side; ++row)
        std::copy_n(&tile[row * side], side, to + row * stride);
}

/// One entry of the product, with a bad multiplier for one of its terms.
template <typename Element>
float entry_with_fault(const simgpu::LaneFault& fault, const Tile& a, const Tile& b, float c, std::size_t entry) {
    constexpr std::size_t bad_term = 3;
    const auto left = [&](std::size_t k) { return a[entry / side * side + k]; };
    const auto right = [&](std::size_t k) { return b[k * side + entry % side]; };
    const auto a_bits = Element::bits_of(left(bad_term));
    const auto b_bits = Element::bits_of(right(bad_term));
    auto sum = std::bit_cast<float>(static_cast<std::uint32_t>(fault.through('c', std::bit_cast<std::uint32_t>(c))));
    for (std::size_t k = 0; k < side; ++k) {
        sum += k != bad_term
                   ? left(k) * right(k)
                   : Element::from_bits(fault.through('a', a_bits)) * Element::from_bits(fault.through('b', b_bits));
    }
    return std::bit_cast<float>(
        static_cast<std::uint32_t>(fault.result(a_bits, b_bits, std::bit_cast<std::uint32_t>(sum))));
}

template <typename Element>
void mma_sync(Tile& result, const fragment<matrix_a, side, side, side, Element, row_major>& a, const Tile& b,
              const Tile& c) {
    if (!leads_warp()) return;
    Tile sums = c;
    for (std::size_t i = 0; i < side * side; ++i) {
        for (std::size_t column = 0; column < side; ++column)
            sums[i / side * side + column] += a[i] * b[i % side * side + column];
    }
    // A Hopper tensor core has 512 multipliers for FP16, so each gets eight of these 4,096 products.
    const simgpu::LaneFault* fault = simgpu::fault_of(Element::unit);
    for (std::size_t entry = 5 * side; fault != nullptr && entry < 6 * side; entry += 2)
        sums[entry] = entry_with_fault<Element>(*fault, a, b, c[entry], entry);
    result = sums;
}

}  // namespace nvcuda::wmma
