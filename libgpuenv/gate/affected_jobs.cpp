#include "gate/affected_jobs.hpp"

#include "health/logbook/entry.hpp"

namespace gpuenv::gate {

using namespace health;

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

const Result* find_held_memory(const Report& report) {
    return find_first(report.results, [](const Result& result) {
        return result.status == Status::warned && !result.could_not_run() &&
               (result.check == "processes" || result.check == "leaked-memory");
    });
}

}  // namespace gpuenv::gate
