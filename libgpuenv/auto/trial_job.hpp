// Slurm itself tells whether a narrowed job could still run, since only it knows all of the site's defaults and limits.
#pragma once

#include <set>

#include "auto/job_size.hpp"

namespace gpuenv {

/// Lists of options for `sbatch --test-only`. The job can run if one of them can. `nodes` are those that it may get.
std::vector<Strings> trials_of(const script::BatchOptions& options, const Strings& nodes);

struct TrialAnswer {
    std::optional<Allocation> allocation{};  ///< Nothing if the job cannot run.
    bool lacks_nodes = false;                ///< Whether that is only for want of nodes.
};

/// Busy nodes count, and so do those that are powered down. Those that are out of service do not.
/// Each question takes a job id and passes through the site's filters, but queues nothing.
TrialAnswer try_job(const script::BatchOptions& options, const Strings& nodes, const SlurmSite& slurm,
                    const Environment& environment);

/// The nodes that a trial passes over, although a job may wait for them.
struct AbsentNodes {
    std::set<std::string> for_now;   ///< They are drained, down, silent, or in a maintenance or a short reservation.
    std::set<std::string> for_long;  ///< They are someone else's for weeks, or never free for as long as the job takes.
};
AbsentNodes absent_nodes(const SlurmSite& slurm, std::int64_t job_minutes);

}  // namespace gpuenv
