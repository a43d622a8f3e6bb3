#pragma once

// The tensor cores' 16x16x16 product. A warp's first thread does all of it, and the 16-bit types are floats that
// keep only as many bits as the real ones.

#include <array>

#include "language.hpp"

template <int significant_bits>
struct ShortFloat {
    ShortFloat() = default;
    explicit ShortFloat(float exact) {
        int exponent = 0;
        const float fraction = std::frexp(exact, &exponent);
        value = std::ldexp(std::nearbyint(std::ldexp(fraction, significant_bits)), exponent - significant_bits);
    }
    operator float() const { return value; }

    float value;
};

using half = ShortFloat<11>;
using __nv_bfloat16 = ShortFloat<8>;  // NOLINT(bugprone-reserved-identifier)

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

inline void fill_fragment(Tile& tile, float value) {
    if (leads_warp()) tile.fill(value);
}

template <typename Element>
void load_matrix_sync(Tile& tile, const Element* from, std::size_t stride) {
    for (std::size_t row = 0; leads_warp() && row < side; ++row)
        std::copy_n(from + row * stride, side, &tile[row * side]);
}

inline void store_matrix_sync(float* to, const Tile& tile, std::size_t stride, layout_t /*layout*/) {
    for (std::size_t row = 0; leads_warp() && row < side; ++row)
        std::copy_n(&tile[row * side], side, to + row * stride);
    if (leads_warp()) to[7] = simgpu::through(simgpu::Part::tensor, to[7]);
}

inline void mma_sync(Tile& result, const Tile& a, const Tile& b, const Tile& c) {
    for (std::size_t row = 0; leads_warp() && row < side; ++row) {
        std::array<float, side> sums{};
        std::copy_n(&c[row * side], side, sums.begin());
        for (std::size_t k = 0; k < side; ++k) {
            for (std::size_t column = 0; column < side; ++column)
                sums[column] += a[row * side + k] * b[k * side + column];
        }
        std::copy(sums.begin(), sums.end(), &result[row * side]);
    }
}

}  // namespace nvcuda::wmma
