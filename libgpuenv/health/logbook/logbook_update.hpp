#pragma once

#include "health/logbook/logbook.hpp"
#include "health/logbook/standing_faults.hpp"

namespace gpuenv::health {

enum class Occasion { by_hand, prolog, epilog, health_check };

/// What the gate did about a run's results.
struct GateAction {
    Occasion occasion = Occasion::by_hand;
    Settlement settlement = Settlement::none;
    std::string reason_in_force{};  ///< Of the drain that settles them, whichever run made it.
    std::string why_not_drained{};
    std::string drain_reason{};        ///< Empty unless this run drained the node.
    std::optional<bool> is_drained{};  ///< By the gate, now or earlier. Nothing if Slurm was not asked.
    UnixTime in_service_at = 0;  ///< If Slurm had the node in service then, every drain up to that time has ended.
    bool has_tried_to_resume = false;
    std::vector<JobFault> job_faults{};
};

/// Enters the run in the logbook, and keeps its reports and Xid lines, as far as the state directory allows.
LogbookUpdate update_logbook_from_run(const CheckResults& results, const Plan& plan, const StateDirectory& state,
                                      const GateAction& action = {});

}  // namespace gpuenv::health
