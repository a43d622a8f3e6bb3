#include "slurm/job_partition.hpp"

#include "env/active_profile.hpp"

namespace gpuenv {
namespace {

/// After `-p a,b`, Slurm before 24.11.3 gives steps the whole list. It moves the partition that runs the job to the
/// front, and relies on that itself when slurmctld restarts.
std::string running_partition(const std::string& list) {
    return list.substr(0, list.find(','));
}

}  // namespace

std::string partition_of(const std::string& job_id, const Environment& environment) {
    // In a heterogeneous step, the plain variable is the last component's. srun still uses the older word, "pack".
    for (const std::string group : {"_HET_GROUP_", "_PACK_GROUP_"}) {
        for (int number = 0;; ++number) {
            const std::string suffix = group + std::to_string(number);
            const Value id = lookup(environment, "SLURM_JOB_ID" + suffix);
            if (!id) break;
            const Value partition = lookup(environment, "SLURM_JOB_PARTITION" + suffix);
            if (id == job_id && partition) return running_partition(*partition);
        }
    }
    return running_partition(text_of(environment, "SLURM_JOB_PARTITION"));
}

std::string partition_in_effect(const Environment& environment) {
    // The active profile has the real partition, where in a heterogeneous step Slurm's variable may be another
    // component's.
    const auto active = read_active_profile(environment);
    return active && active->job == text_of(environment, "SLURM_JOB_ID")
               ? active->partition
               : running_partition(text_of(environment, "SLURM_JOB_PARTITION"));
}

}  // namespace gpuenv
