#pragma once

#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

/// What the gate did about a run's results.
struct GateAction {
    std::string in_words{};
    std::string drain_reason{};  ///< Empty unless this run drained the node.
    bool has_resumed = false;
};

/// Enters the run in the logbook, and keeps its reports and Xid lines. Returns the logbook. Throws if it cannot.
Logbook keep_in_logbook(const CheckResults& results, const Plan& plan, const Path& state_dir,
                        const GateAction& action = {});

}  // namespace gpuenv::health
