#pragma once

#include <functional>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

/// What a check found. A check that finds a fault may also throw StopCheck.
struct CheckOutcome {
    Status status;
    std::string message;
    std::map<std::string, double> measures{};
    Reason cause = Reason::other;
    health::NcclSoftware software{};
};

/// Tells the caller that a check is alive, and what it does next.
struct Progress {
    /// The arguments are the phase, the seconds that it may take beyond the timeout, and text to show to the user.
    std::function<void(health::Phase, double, const std::string&)> send;

    void operator()(const std::string& text = "") const { send(health::Phase::working, 0, text); }
    void loading_library() const { send(health::Phase::loading_library, 0, ""); }
    void starting(double extra_seconds = 0) const { send(health::Phase::starting, extra_seconds, ""); }
    void awaiting_fabric(double extra_seconds) const { send(health::Phase::awaiting_fabric, extra_seconds, ""); }
};

}  // namespace gpuenv::probe
