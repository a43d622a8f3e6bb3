#pragma once

#include <functional>

#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv::health {

/// What a caller asks of the gate or of a check.
struct CheckRequest {
    Path config;  ///< Empty for the default.
    GateSettings overrides;
    bool across_nodes = false;
    std::string nccl{};  ///< The library to test. Empty for the profile's, or else the one that the loader finds.
    Environment environment;
    std::function<void(const std::string&)> show_progress;
};

}  // namespace gpuenv::health
