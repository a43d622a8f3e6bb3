#pragma once

#include <functional>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

/// What a check found. A check that finds a fault may also throw StopCheck.
struct CheckOutcome {
    Status status;
    std::string message;
    std::map<std::string, double> measures{};
    std::string peer{};
    Fault fault = Fault::other;
};

/// Tells the caller that a long check is alive. Text that is not empty is also shown to the user.
using Progress = std::function<void(const std::string&)>;

}  // namespace gpuenv::probe
