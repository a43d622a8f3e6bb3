#pragma once

#include "health/check_request.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// Checks the GPUs, the CUDA and the NCCL that the caller's environment leads to. It never drains.
Report check_own_gpus(const CheckRequest& request, Strings& notices);

/// Whether another task of this step checks this node's GPUs. Several at once would fight for their memory.
bool is_spare_task(const Environment& environment);

}  // namespace gpuenv::health
