#pragma once

#include "gate/job_notes.hpp"
#include "slurm/slurm_site.hpp"

// What the gate asks and tells slurmctld about a job. A healthy node never gets here.

namespace gpuenv::gate {

/// How often Slurm may have restarted a job, for any reason, before the gate no longer does.
inline constexpr int most_restarts = 5;

struct JobStatus {
    /// "12_3" for a task of an array, and "12+0" for a component. The last task's own number is also that of the whole
    /// array, and an update by that number would reach every task.
    std::string exact_id;
    bool is_batch = false;
    bool may_be_requeued = false;
    int restarts = 0;
    std::string reason{};  ///< While the epilogs run, the state is COMPLETING, and only this tells how the job ended.

    /// False for one that was cancelled, ran out of time, or has been requeued already, as by another of its nodes.
    [[nodiscard]] bool deserves_another_run() const;
};

std::optional<JobStatus> ask_about_job(const SlurmSite& slurm, const std::string& job);
Strings jobs_running_on(const SlurmSite& slurm, const std::string& node);

/// Reaches srun and salloc at once, and a batch job's owner through its comment.
void tell_job(const SlurmSite& slurm, const std::string& job, const JobNote& note);

/// The same from the epilog. If `may_requeue` and the job deserves it, it is requeued first. Slurm changes no comment
/// of a job that has finished, so it is told only if some node has requeued it.
void tell_ended_job(const SlurmSite& slurm, const std::string& job, const std::string& finding, bool may_requeue,
                    Strings& notices);

/// So that explain finds the others too. The node's comment outlasts a drain, and every user can read it. One of the
/// admin's is left alone.
void list_in_node_comment(const SlurmSite& slurm, const std::string& node, const std::vector<health::JobFault>& faults);

/// By node. `nodes` is a host list.
TextMap node_comments(const SlurmSite& slurm, const std::string& nodes);

}  // namespace gpuenv::gate
