#pragma once

#include "api/device.hpp"
#include "base/error.hpp"

namespace gpuenv::probe {

/// A failure is graver than a test that could not run.
inline Exit graver(Exit left, Exit right) {
    return left == Exit::problem || right == Exit::fine ? left : right;
}

/// Runs the passive and quick checks as a prolog would, and prints each stage's time.
Exit run_benchmark();

/// Prints a line for each test.
Exit run_kernel_tests(const Device& gpu);

}  // namespace gpuenv::probe
