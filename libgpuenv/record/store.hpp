#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"
#include "env/environment.hpp"
#include "record/record.hpp"

namespace gpuenv {

/// One user's job records: a file for each, in $XDG_STATE_HOME/gpuenv/jobs.
class RecordStore {
public:
    explicit RecordStore(const Environment& environment);

    [[nodiscard]] const Path& directory() const { return directories_.front(); }
    /// The tasks of an array take turns at a few names, so even the largest array leaves only that many files.
    [[nodiscard]] Path file_for(const JobRecord& record) const;

    /// Only the user can read it. Throws if it cannot be written, or if the home directory is missing.
    void write(const JobRecord& record) const;
    /// Lets `change` amend the stored record of this job. Returns what that does, or false if there is none. Many nodes
    /// may do this at once, and one that changes nothing writes nothing.
    bool update(const JobRecord& job, const std::function<bool(JobRecord&)>& change) const;
    /// Adds the task to its array's list, which has every task. `is_new` is for a task's first start.
    void list_task(const JobRecord& task, bool is_new) const;
    /// Removes the oldest records once there are too many, but not those of jobs that still run.
    void prune() const;

    /// A store that throws for a record that another user could have written.
    [[nodiscard]] RecordStore only_own() const;
    /// The newest first. Those that cannot be read are left out.
    [[nodiscard]] std::vector<JobRecord> all() const;
    /// Throws if the job's own file cannot be read. Where clusters share the home directory, `cluster` comes first.
    [[nodiscard]] std::optional<JobRecord> find(const std::string& id, const std::string& cluster) const;
    /// The same, but nothing if the record is of another cluster. An empty `cluster` accepts any.
    [[nodiscard]] std::optional<JobRecord> find_only_in(const std::string& id, const std::string& cluster) const;
    /// The tasks of the array that this record belongs to, by their number. Each has its own id, start, nodes, output
    /// and end. To stay small, it may lack the software, which `find` gives.
    [[nodiscard]] std::vector<JobRecord> tasks_of(const JobRecord& any_task) const;

private:
    [[nodiscard]] std::vector<Path> files(const std::string& pattern) const;
    [[nodiscard]] JobRecord read(const Path& file) const;
    [[nodiscard]] std::vector<JobRecord> readable(const std::vector<Path>& files) const;
    [[nodiscard]] std::vector<JobRecord> listed_tasks(const JobRecord& any_task) const;
    [[nodiscard]] Descriptor take_turn() const;

    bool trusts_only_own_ = false;
    Path home_;  ///< Empty if XDG_STATE_HOME is set.
    /// A job under --export=NONE has no XDG_STATE_HOME, so the default place is read too.
    std::vector<Path> directories_;
};

}  // namespace gpuenv
