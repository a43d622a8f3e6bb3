#pragma once

#include "health/across_nodes/task.hpp"
#include "health/check_request.hpp"

namespace gpuenv::health {

/// Checks the GPUs, the CUDA and the NCCL that the caller's environment leads to. It never drains.
TaskOutcome check_own_gpus(const CheckRequest& request, Strings& notices);

}  // namespace gpuenv::health
