#pragma once

#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

/// Drains `node` with "gpuenv: REASON", unless the gate has already drained `max_share` of the cluster's GPU nodes.
/// Returns whether the node is to stay out of service. If Slurm does not answer, it is.
bool drain_within_limit(const SlurmSite& slurm, const std::string& node, const std::string& reason, double max_share);

/// Reaches srun and salloc at once, and a batch job's owner through its comment, after what `comment` already says.
void tell_job(const SlurmSite& slurm, const std::string& job, const std::string& comment, const std::string& message);

}  // namespace gpuenv::gate
