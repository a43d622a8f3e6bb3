#pragma once

#include <cstdint>
#include <functional>

namespace simgpu {

/// The units that work out a * b + c = d.
enum class MultiplyUnit { none, fp32, fp64, fp16, bf16 };

/// What is wrong with one lane of a unit. For a tensor core, that is one of its multipliers.
struct LaneFault {
    MultiplyUnit unit = MultiplyUnit::none;
    char stuck_port = 0;  ///< 'a' to 'd'
    unsigned stuck_bit = 0;
    bool stuck_at = false;
    /// Whether the result for these two factors has a wrong bit. It may be empty.
    std::function<bool(std::uint64_t a, std::uint64_t b)> is_wrong_on{};

    [[nodiscard]] std::uint64_t through(char port, std::uint64_t bits) const {
        if (port != stuck_port) return bits;
        return stuck_at ? bits | 1ULL << stuck_bit : bits & ~(1ULL << stuck_bit);
    }
    [[nodiscard]] std::uint64_t result(std::uint64_t a, std::uint64_t b, std::uint64_t d) const {
        return through('d', d) ^ (is_wrong_on && is_wrong_on(a, b) ? 1 : 0);
    }
};

/// True for one pair of factors in 4,096. `which` chooses among such sets.
inline bool is_rare_pair(std::uint64_t a, std::uint64_t b, std::uint64_t which) {
    std::uint64_t mixed = which;
    for (const std::uint64_t part : {a, b, which}) {
        mixed = (mixed + part) * 0xBF58476D1CE4E5B9ULL;
        mixed ^= mixed >> 31U;
    }
    return mixed >> 52U == 0;
}

}  // namespace simgpu
