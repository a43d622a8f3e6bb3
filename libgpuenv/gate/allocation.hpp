#pragma once

#include "health/protocol.hpp"
#include "slurm/gres.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// Which GPUs Slurm has given to whom.

/// The job's NVIDIA GPUs, from a prolog's or an epilog's environment.
std::vector<health::Gpu> allocated_gpus(const Environment& environment);

/// What Slurm's files say of this node's GPUs, as far as the release of Slurm that runs the gate reads them.
NodeGres own_gres(const SlurmSite& slurm, const Environment& environment);

/// The nodes that run the gate at about the same time as this one: the job's, or else all of the cluster's.
Strings nodes_checked_together(const SlurmSite& slurm, const Environment& environment);

/// Whether the job may hold only a part of its GPUs, as shards or through MPS.
bool may_share_gpus(const SlurmSite& slurm, const std::string& job);

/// The nodes that this machine is to Slurm, whose names need not be its host name. There is at least one.
Strings names_in_slurm(const SlurmSite& slurm, const Environment& environment);

}  // namespace gpuenv::gate
