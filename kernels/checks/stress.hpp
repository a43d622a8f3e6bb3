#pragma once

#include "checks/outcome.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// Sweeps with new patterns, in turn with heavy arithmetic, for `seconds`. It finds what fails only when hot.
CheckOutcome check_stress(const Device& gpu, TestMemory& memory, double seconds, const Progress& progress);

}  // namespace gpuenv::probe
