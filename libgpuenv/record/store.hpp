#pragma once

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
    /// Removes the oldest records once there are too many.
    void prune() const;

    /// The newest first. Those that cannot be read are left out.
    [[nodiscard]] std::vector<JobRecord> all() const;
    /// Throws if the job's own file cannot be read. Where clusters share the home directory, `cluster` comes first.
    [[nodiscard]] std::optional<JobRecord> find(const std::string& id, const std::string& cluster) const;
    /// The same, but nothing if the record is of another cluster. An empty `cluster` accepts any.
    [[nodiscard]] std::optional<JobRecord> find_only_in(const std::string& id, const std::string& cluster) const;
    /// The tasks of the array that this record belongs to, by their number. Each has its own id, start, nodes, output
    /// and end.
    [[nodiscard]] std::vector<JobRecord> tasks_of(const JobRecord& any_task) const;
    [[nodiscard]] bool has_arrays() const { return !files("[0-9]*_*@*.json").empty(); }

private:
    [[nodiscard]] std::vector<Path> files(const std::string& pattern) const;

    Path home_;  ///< Empty if XDG_STATE_HOME is set.
    /// A job under --export=NONE has no XDG_STATE_HOME, so the default place is read too.
    std::vector<Path> directories_;
};

/// The record's saved profile and frozen project, as the variables that a job carries them in.
Environment state_of(const JobRecord& record);

}  // namespace gpuenv
