#pragma once

#include "gate/worker_messages.hpp"
#include "health/check_request.hpp"

namespace gpuenv::gate {

/// The gate's work, for a job with GPUs or for the whole node. It reads the admin's config, Slurm's files and Slurm's
/// variables. It can hang in a file system, so `run_gate` runs it in a process of its own.
void check_and_act(const health::CheckRequest& request, const WorkerMessages& messages);

}  // namespace gpuenv::gate
