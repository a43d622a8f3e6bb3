#pragma once

#include "env/environment.hpp"

namespace gpuenv {

/// The partition of the job, or of the component of a heterogeneous job, that has this id. Slurm's variables tell it,
/// so slurmctld is never asked.
std::string partition_of(const std::string& job_id, const Environment& environment);

/// The partition that this environment's job runs in. Empty if there is none.
std::string partition_in_effect(const Environment& environment);

}  // namespace gpuenv
