#pragma once

#include <span>
#include <string_view>

#include "device/layout.hpp"

namespace gpuenv::probe {

/// One kernel that every SM runs.
struct SmTest {
    enum class Needs { nothing, shared_memory, l1_table, l2_table };

    std::string_view check;
    const char* unit;  ///< Its name within the check.
    const char* kernel;
    /// A block's digest. If this is null, the majority of blocks judges.
    device::u64 (*expected)(const device::Task&) = nullptr;
    device::u32 least_rounds = 1;
    device::u32 most_rounds = 1U << 17U;
    double seconds = 0.007;  ///< The rounds are raised until a launch takes about this long.
    device::u32 blocks_per_sm = 2;
    bool is_timed = false;  ///< It stays within the SM, so that all SMs should take equally long.
    Needs needs = Needs::nothing;
};

std::span<const SmTest> all_sm_tests();

}  // namespace gpuenv::probe
