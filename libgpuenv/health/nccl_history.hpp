#pragma once

#include "health/history.hpp"

namespace gpuenv::health {

// An error from NCCL mostly means that it is incompatible with the driver or the card. It is the node's fault only
// where the same library, driver and settings have worked before.

/// Whether the software of this `nccl` result has passed on all of the report's GPUs together.
bool nccl_has_passed_before(const Result& result, const Report& report, const History& history);

/// For `ProbeRequest`.
std::map<std::string, std::string> nccl_passed_alone(const History& history, const std::string& boot);

void remember_nccl(const Report& report, const std::string& boot, History& history);

}  // namespace gpuenv::health
