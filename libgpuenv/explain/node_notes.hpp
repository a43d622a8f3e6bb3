#pragma once

#include "gate/slurm_job.hpp"
#include "record/record.hpp"

namespace gpuenv::explain {

/// What one of the job's nodes says of it, in its comment or in `gate.report_dir`.
std::optional<gate::JobNote> note_from_nodes(const JobRecord& job, const SlurmSite& slurm, const Path& config_file);

}  // namespace gpuenv::explain
