#include "gate/affected_jobs.hpp"

#include "gate/allocation.hpp"
#include "gate/slurm_job.hpp"
#include "health/logbook/entry.hpp"

namespace gpuenv::gate {

using namespace health;

namespace {

/// Each of the `running` jobs that has a GPU that failed, and has not been told yet.
std::vector<JobFault> faults_of_running_jobs(const CheckResults& results, const Strings& running,
                                             const Logbook& logbook) {
    std::vector<JobFault> faults;
    const std::vector<Result> failures = results.report.with_status(Status::failed);
    for (const Result& failure : failures) {
        // One bad GPU often fails the node's checks too, and the other GPUs' jobs need not hear of that.
        const bool concerns_all = failures.front().subject.gpu.empty();
        const Strings owners = owners_of(failure, results, logbook);
        for (const auto& [uuid, board] : logbook.gpus) {
            if (!concerns_all && !contains(owners, uuid)) continue;
            for (const std::string& job : board.jobs) {
                const auto is_told = [&](const JobFault& fault) { return fault.job == job; };
                if (contains(running, job) && !has_any(logbook.job_faults, is_told) && !has_any(faults, is_told))
                    faults.push_back({job, results.report.time, results.report.describe(failure)});
            }
        }
    }
    return faults;
}

/// A result which shows that something holds memory on one of the job's GPUs. Null if nothing does.
const Result* find_held_memory(const Report& report) {
    return find_first(report.results, [](const Result& result) {
        return result.status == Status::warned && !result.could_not_run() &&
               (result.check == "processes" || result.check == "leaked-memory");
    });
}

}  // namespace

std::vector<JobFault> AffectedJobs::tell_starting(bool is_kept_off) const {
    const std::string& job = checker_.job;
    if (fault_) {
        tell(job, is_kept_off ? JobNote::Kind::kept_off : JobNote::Kind::still_runs, *fault_);
        return {{.job = job, .time = results_.report.time, .text = *fault_, .kept_job_off = is_kept_off}};
    }
    const Result* held = find_held_memory(results_.report);
    if (held != nullptr && may_tell_slurm_ && !may_share_gpus(checker_.slurm, job))
        tell(job, JobNote::Kind::memory_held, results_.report.describe(*held));
    return {};
}

std::vector<JobFault> AffectedJobs::tell_ending(bool is_drained, Strings& notices) const {
    const std::string& job = checker_.job;
    // A health check may have found the fault first, and then the epilog need not see it again.
    const JobFault* known =
        find_first(checker_.state.logbook.job_faults, [&](const JobFault& fault) { return fault.job == job; });
    if (known == nullptr ? !fault_ : known->kept_job_off) return {};
    const std::string finding = fault_ ? *fault_ : known->text;
    const bool may_requeue = checker_.settings.requeue.value_or(false) && is_drained;
    if (may_tell_slurm_) tell_ended_job(checker_.slurm, job, checker_.node + ": " + finding, may_requeue, notices);
    if (known != nullptr) return {};
    return {{.job = job, .time = results_.report.time, .text = finding}};
}

std::vector<JobFault> AffectedJobs::tell_running() const {
    if (!fault_) return {};
    auto faults =
        faults_of_running_jobs(results_, jobs_running_on(checker_.slurm, checker_.node), checker_.state.logbook);
    for (const JobFault& fault : faults) tell(fault.job, JobNote::Kind::still_runs, fault.text);
    return faults;
}

void AffectedJobs::tell(const std::string& job, JobNote::Kind kind, const std::string& finding) const {
    if (may_tell_slurm_) tell_job(checker_.slurm, job, {kind, checker_.node + ": " + finding});
}

}  // namespace gpuenv::gate
