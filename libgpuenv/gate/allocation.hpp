#pragma once

#include "health/protocol.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// Which GPUs Slurm has given to whom.

/// The job's NVIDIA GPUs, from a prolog's or an epilog's environment.
std::vector<health::Gpu> allocated_gpus(const Environment& environment);

/// Whether the job may hold only a part of its GPUs, as shards or through MPS.
bool may_share_gpus(const SlurmSite& slurm, const std::string& job);

}  // namespace gpuenv::gate
