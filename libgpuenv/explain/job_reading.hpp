// From a job's own logs to its verdict, for one job or for many.
#pragma once

#include "explain/confirm.hpp"
#include "explain/own_logs.hpp"

namespace gpuenv::explain {

struct JobReading {
    Evidence evidence{};
    Verdict verdict{};
    Confirmation confirmation{};
    bool is_no_text = false;  ///< No rule can match in an archive or in UTF-16, so the log would look healthy.
};

/// Reads the logs, and checks the verdict against Slurm and the gate. Throws if a log cannot be read.
JobReading read_and_judge(const OwnLogs& logs, const Surroundings& surroundings);

/// `command` has only the config file and the environment.
Surroundings surroundings_of(const KnownJob& job, const JobOutcome& outcome, const NotesOfNodes& notes,
                             Surroundings command);

/// The same as `outcome_of`, but it reads the end of the logs if Slurm does not know the job.
JobOutcome outcome_with(const KnownJob& job, const OwnLogs& logs);

/// How much a command may read of many jobs' logs.
class LogBudget {
public:
    LogBudget(std::uintmax_t bytes, std::uintmax_t bytes_for_one, Seconds time)
        : bytes_(bytes), bytes_for_one_(bytes_for_one), time_(time) {}

    [[nodiscard]] bool has_time() const { return clock_.elapsed() < time_; }
    /// False if they are too large.
    bool take(const Strings& files);

private:
    std::uintmax_t bytes_;
    std::uintmax_t bytes_for_one_;
    Seconds time_;
    Stopwatch clock_;
};

struct QuickLook {
    JobOutcome outcome{};
    bool is_read = false;  ///< If so, and there is no cause, there is no sign of a failure.
    std::optional<Sign> cause{};
};

/// Only what Slurm and the records say of each.
std::vector<QuickLook> without_logs(const std::vector<KnownJob>& jobs);

/// Without doctor's checks. It reads nothing of a job that has not ended, or once the budget is spent.
QuickLook look_at(const KnownJob& job, LogFinder& finder, const NotesOfNodes& notes, LogBudget& budget);

/// How many tasks are in each state, with "UNKNOWN" for those that have none. `looks` has one for each of `tasks`.
Json count_states(const std::vector<KnownJob>& tasks, const std::vector<QuickLook>& looks);

/// "3 COMPLETED, 2 FAILED"
std::string states_text(const Json& counts);

}  // namespace gpuenv::explain
