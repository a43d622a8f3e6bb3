#pragma once

#include "checks/outcome.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// Runs each of the check's tests for which the GPU has the unit. They go on for `seconds` in all, if that is longer
/// than they need.
CheckOutcome check_sms(std::string_view check, const Device& gpu, TestMemory& memory, double seconds,
                       const Progress& progress);

/// The figure is for comparing a GPU with itself and its siblings. It is far below the peak.
CheckOutcome check_arithmetic_speed(const Device& gpu, TestMemory& memory);

}  // namespace gpuenv::probe
