#pragma once

#include "health/across_nodes/rendezvous.hpp"
#include "health/across_nodes/step_report.hpp"
#include "health/plan.hpp"

namespace gpuenv::health {

/// What one task knows at the end of a check.
struct TaskOutcome {
    Report own;
    Exit verdict = Exit::fine;          ///< Of the whole step, so that all of its tasks end alike.
    std::optional<StepReport> whole{};  ///< Only the leader has it.
    bool is_reported_elsewhere = false;
    /// Slurm may end a step as soon as one task fails. So the other tasks wait a moment for these to be closed, which
    /// gives the leader time to print.
    Followers followers{};
};

/// Meets the step's other tasks, calls `check_own`, and then runs the trials that the leader asks for.
/// `check_own` may complete `plan`, so that nothing slow comes before the meeting.
TaskOutcome check_with_step(const Plan& plan, const StepLayout& step, const std::function<TaskFacts()>& check_own);

}  // namespace gpuenv::health
