#pragma once

#include "record/record.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::explain {

/// What Slurm still knows of a job.
struct SlurmJob {
    JobRecord job;      ///< With only the ids, the name, the start, the partition, the nodes and the output.
    std::string state;  ///< Such as "TIMEOUT".
    std::string comment;
};

/// Asks slurmctld, which forgets a job after a few minutes, and then the accounting database. For a whole array, this
/// gives its first task that failed.
std::optional<SlurmJob> ask_slurm_about(const std::string& id, const SlurmSite& slurm);

struct GateDrain {
    std::string node;
    std::string reason;
};

/// The job's nodes that the gate has drained since the job started. Nothing if slurmctld does not answer.
std::optional<std::vector<GateDrain>> drains_since(const JobRecord& job, const SlurmSite& slurm);

}  // namespace gpuenv::explain
