#pragma once

#include "gate/job_notes.hpp"
#include "gate/node_checker.hpp"

// Which jobs a run's results concern, and what each is told.

namespace gpuenv::gate {

/// Each function returns the faults that are new to the logbook.
class AffectedJobs {
public:
    /// `fault` is the failure that decided what the gate did. Unless it `may_tell_slurm`, the jobs hear nothing.
    AffectedJobs(const NodeChecker& checker, const health::CheckResults& results, Value fault, bool may_tell_slurm)
        : checker_(checker), results_(results), fault_(std::move(fault)), may_tell_slurm_(may_tell_slurm) {}

    /// For a prolog.
    [[nodiscard]] std::vector<health::JobFault> tell_starting(bool is_kept_off) const;
    /// For an epilog, which may also requeue the job.
    [[nodiscard]] std::vector<health::JobFault> tell_ending(bool is_drained, Strings& notices) const;
    /// For a health check.
    [[nodiscard]] std::vector<health::JobFault> tell_running() const;

private:
    void tell(const std::string& job, JobNote::Kind kind, const std::string& finding) const;

    const NodeChecker& checker_;
    const health::CheckResults& results_;
    Value fault_;
    bool may_tell_slurm_;
};

}  // namespace gpuenv::gate
