#pragma once

#include "api/device.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

/// Sweeps with new patterns, in turn with heavy arithmetic, for `seconds`. It finds what fails only when hot.
CheckOutcome check_stress(const Device& gpu, double seconds, const Progress& progress);

}  // namespace gpuenv::probe
