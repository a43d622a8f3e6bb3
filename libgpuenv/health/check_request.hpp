#pragma once

#include <functional>

#include "base/error.hpp"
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

/// The value of an option such as "timeout". Throws if it is no such time.
inline Seconds read_seconds(std::string_view option, std::string_view value) {
    const auto seconds = parse_positive(value, longest_setting.count());
    if (!seconds) refuse("the {} {} is not a number of seconds, above 0 and at most a day", option, quote(value));
    return Seconds(*seconds);
}

}  // namespace gpuenv::health
