#pragma once

#include <sys/types.h>

#include "base/calendar.hpp"
#include "record/record.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::explain {

/// What Slurm still knows of a job. Times are 0 if they have not come.
struct SlurmJob {
    /// With only the ids, the name, the start, the partition, the nodes, the directory and the output. Slurm knows the
    /// output only of a batch job, and sacct only from 24.05.
    JobRecord job{};
    std::string leader{};  ///< The id by which its array or its heterogeneous job goes, or else its own.
    /// Slurm keeps the tasks of an array that have not started in one job. `job` has the first one's number.
    std::vector<int> unstarted_tasks{};
    std::string state{};  ///< Such as "TIMEOUT".
    std::string comment{};
    uid_t owner = 0;
    UnixTime submitted = 0;  ///< A requeue sets it anew.
    JobEnd end{};
    std::optional<std::int64_t> seconds{};
    bool was_requeued = false;
    int gpus_per_node = 0;  ///< At least so many.
    bool is_in_controller = false;
};

/// Whether a job in this state runs, or may yet.
bool is_active(std::string_view state);
/// Whether it has ended, and not well. An empty state is neither.
bool is_failure(std::string_view state);

/// One row of squeue or sacct. `fields` has squeue's names.
SlurmJob slurm_job_from(const TextMap& fields);

/// "1-3,7,10-20:5%2" as numbers.
std::vector<int> task_numbers(std::string_view list);
/// The reverse, in ascending order.
std::string task_list(std::vector<int> numbers);

using SlurmJobs = std::vector<SlurmJob>;

// Each of these is one command. slurmctld forgets a job after a few minutes, and many sites have no accounting.

/// Nothing if slurmctld does not answer.
std::optional<SlurmJobs> jobs_in_controller(uid_t owner, const SlurmSite& slurm);
/// These two leave out the comment, the directory and the output.
SlurmJobs jobs_in_accounting(uid_t owner, const Strings& ids, const SlurmSite& slurm);
SlurmJobs jobs_in_accounting_since(uid_t owner, UnixTime time, const SlurmSite& slurm);

/// The one job that `id` names, or all tasks of the array, whoever owns it. Those in slurmctld come first.
SlurmJobs ask_slurm_about(const std::string& id, const SlurmSite& slurm);

}  // namespace gpuenv::explain
