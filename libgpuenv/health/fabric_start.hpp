#pragma once

#include "health/history.hpp"

// After a boot or a restart of the fabric manager, a healthy NVSwitch fabric can take minutes to become ready.

namespace gpuenv::health {

/// How long the fabric has had to start: since the boot or the fabric manager's start, whichever came later. A manager
/// that keeps crashing is always new, so it is at least the time since the fabric was first `awaited` in this boot.
Seconds fabric_age(const Moment& now, const Moment& awaited);

/// Whether `failure`, which is one of `results`, may only mean that the fabric is not ready yet.
bool is_fabric_starting(const Result& failure, const std::vector<Result>& results, Seconds age);

/// Whether the fabric manager has answered a GPU, and has not let it in.
bool has_fabric_failed(const std::vector<Result>& results);

}  // namespace gpuenv::health
