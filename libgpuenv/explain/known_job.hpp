// Which job an id means, and what its record and Slurm say of it together.
#pragma once

#include "explain/slurm_job.hpp"
#include "record/store.hpp"

namespace gpuenv::explain {

/// One job, or the tasks of an array that have not started.
struct KnownJob {
    JobRecord job{};  ///< Its record, with the gaps filled from Slurm.
    bool has_record = false;
    std::optional<SlurmJob> slurm{};

    /// These two are 0 if that has not happened, or is not known.
    [[nodiscard]] UnixTime started() const;
    [[nodiscard]] UnixTime ended() const;
    /// Those of the tasks that it stands for.
    [[nodiscard]] std::vector<int> numbers() const;
};

/// Whose jobs the records are of. Root may read another user's.
uid_t owner_of(const RecordStore& store);

/// Job ids come round again, so an equal id is not enough. Both must be of one cluster.
bool is_same_job(const JobRecord& record, uid_t owner, const SlurmJob& slurm);

/// The record's job, with what one of `in_slurm` adds.
KnownJob joined(const JobRecord& record, uid_t owner, const SlurmJobs& in_slurm);

/// One array's tasks in order, each once. Of two in `in_slurm` that have the same task, the first counts.
std::vector<KnownJob> joined_tasks(const std::vector<JobRecord>& records, uid_t owner, const SlurmJobs& in_slurm);

/// The clusters that the user's job ids can belong to.
std::vector<SlurmSite> users_clusters(const Environment& environment);

struct FoundJob {
    SlurmSite slurm;
    std::string id;
    std::vector<KnownJob> jobs{};  ///< Empty if it has no record, and Slurm does not know it.
    bool is_array = false;
};

/// If several jobs have had this id, the user's own comes first, and then the latest.
FoundJob find_job(const std::string& id, const Environment& environment);

/// Most tasks of a large array have no software in their record, so they get another task's, if that ran under the
/// same rules. Returns whether the job's software is known then.
bool add_software(KnownJob& task, const FoundJob& found, const Environment& environment);

/// A job that may be the user's last.
struct Submitted {
    int id = 0;
    UnixTime time = 0;
    bool is_exact = false;  ///< If not, it was submitted some time before.
};

/// The one that was submitted last, on one cluster. Null if there are none.
const Submitted* last_of(const std::vector<Submitted>& jobs);

/// The job that the user submitted last, whether it has a record or not. Throws if none is known.
FoundJob find_last_job(const Environment& environment);

}  // namespace gpuenv::explain
