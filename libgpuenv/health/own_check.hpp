#pragma once

#include "health/check_request.hpp"
#include "health/step/task.hpp"

namespace gpuenv::health {

/// Checks the GPUs, the CUDA and the NCCL that the caller's environment leads to. It never drains.
TaskOutcome check_own_gpus(const CheckRequest& request, Strings& notices);

}  // namespace gpuenv::health
