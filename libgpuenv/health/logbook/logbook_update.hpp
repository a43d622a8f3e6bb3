#pragma once

#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

/// What the gate did about a run's results.
struct GateAction {
    std::string why_not_drained{};
    std::string drain_reason{};  ///< Empty unless this run drained the node.
    bool is_drained = false;     ///< By the gate, now or earlier.
    UnixTime in_service_at = 0;  ///< If Slurm had the node in service then, every drain up to that time has ended.
    bool has_tried_to_resume = false;
};

/// Enters the run in the logbook, and keeps its reports and Xid lines. Throws if it cannot.
void update_logbook_from_run(const CheckResults& results, const Plan& plan, const Path& state_dir,
                             const GateAction& action = {});

}  // namespace gpuenv::health
