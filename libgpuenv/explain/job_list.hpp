// Records with their outcomes, for `gpuenv job`.
#pragma once

#include "base/json.hpp"
#include "env/environment.hpp"
#include "record/record.hpp"

namespace gpuenv::explain {

struct ListedJob {
    JobRecord record;
    /// As `outcome_json`, with `cause`, which is a problem's id. An entry for a whole array also has `states`.
    Json outcome;
};

struct JobList {
    std::vector<ListedJob> jobs{};  ///< The newest first.
    std::size_t total = 0;
    bool has_slurm_answered = true;
};

enum class Arrays { by_record, as_one };

/// Asks slurmctld once and accounting once, and reads a few logs of jobs that did not succeed. An array as one entry
/// has the outcome of its first task that failed, and the time of its longest.
JobList list_jobs(const Environment& environment, std::size_t limit, Arrays arrays);

/// The same for one record. With its array's id, the outcome has that array's `states` too.
Json outcome_of_record(const JobRecord& record, bool with_array, const Environment& environment);

/// The record that an id or "last" names. Throws with the next step if there is none.
struct NamedRecord {
    JobRecord record;
    bool is_array = false;
};
NamedRecord record_named(const std::string& word, const Environment& environment);

}  // namespace gpuenv::explain
