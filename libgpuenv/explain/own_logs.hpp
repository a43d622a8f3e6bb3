// Users give many jobs one --output file, so what is in it now may be another job's.
#pragma once

#include "explain/known_job.hpp"

namespace gpuenv::explain {

/// When a job could write. Times are 0 if they are not known.
struct JobRun {
    std::string title{};
    int leader = 0;  ///< Its id, or its array's.
    UnixTime start = 0;
    UnixTime end = 0;
    bool is_running = false;
    bool may_have_failed = false;
};

/// What is known of a file, beside its text.
struct LogHistory {
    JobRun job{};
    UnixTime changed = 0;
    bool has_id_in_name = false;
    std::vector<JobRun> writers{};  ///< The other jobs that had this file.
    /// Whether each job that ran when it changed is known to have had other files.
    bool is_fully_known = false;
};

struct LogOwner {
    enum class Kind {
        own,
        after_failure,  ///< A job that failed had it before. With --open-mode=append, those lines are still there.
        changed_since,  ///< A little after the job's end, as by an epilog that adds a summary.
        others,
    };

    Kind kind = Kind::own;
    std::string reason{};  ///< The rest of a sentence that starts with the file.
};

LogOwner owner_of_log(const LogHistory& history);

struct OwnLogs {
    Strings files{};
    Strings remarks{};          ///< On each file that is left out, or is in doubt.
    bool has_lost_one = false;  ///< To another job.
    bool is_in_doubt = false;   ///< Some lines may be another job's.
};

/// The files of one user's jobs.
class LogFinder {
public:
    using Jobs = std::vector<KnownJob>;

    /// `other_jobs` gives all that are known of the user's. It is called once at most, and seldom for a name with an
    /// id.
    explicit LogFinder(std::function<Jobs()> other_jobs) : other_jobs_(std::move(other_jobs)) {}

    OwnLogs logs_of(const KnownJob& job);

private:
    struct Writer {
        std::string pattern;  ///< For the shell.
        JobRun run;
    };

    void look_at_other_jobs();
    LogHistory history_of(const Path& file, const KnownJob& job);

    std::function<Jobs()> other_jobs_;
    std::multimap<std::string, Writer> by_name_;
    std::vector<Writer> with_wildcards_;
    std::vector<JobRun> with_unknown_files_;
};

/// The user's records and the jobs in slurmctld, each once where both have it.
std::vector<KnownJob> all_known(const std::vector<JobRecord>& records, uid_t owner, const SlurmJobs& in_slurm);

/// One for the job's owner, which asks slurmctld if it has to. `found` must outlive it.
LogFinder log_finder_for(const FoundJob& found, const Environment& environment);

}  // namespace gpuenv::explain
