#pragma once

#include "base/time.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

/// Whether `failure`, which is one of `results`, may only mean that the fabric manager is not ready yet.
inline bool is_fabric_starting(const Result& failure, const std::vector<Result>& results, Seconds since_boot) {
    constexpr Seconds fabric_start_time{600};
    const auto says_so = [](const Result& result) { return result.cause == Reason::fabric_not_ready; };
    // On some machines it also brings the NVLinks up.
    return since_boot < fabric_start_time &&
           (says_so(failure) || failure.check == "fabric" || (failure.check == "nvlink" && has_any(results, says_so)));
}

}  // namespace gpuenv::health
