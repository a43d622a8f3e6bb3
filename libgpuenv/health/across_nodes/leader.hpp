#pragma once

#include "health/across_nodes/rendezvous.hpp"
#include "health/across_nodes/step_report.hpp"
#include "health/plan.hpp"

namespace gpuenv::health {

/// Has the followers run the trials, passes each trial's NCCL id from its rank 0 to its other tasks, and tells them
/// all the conclusion. It only sends and receives: the leader's own GPUs belong to one of the followers.
StepReport lead_step(Followers& followers, const StepLayout& step, const StepLimits& limits, const Plan& plan);

}  // namespace gpuenv::health
