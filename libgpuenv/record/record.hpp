#pragma once

#include <cstdint>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"
#include "env/environment.hpp"

namespace gpuenv {

inline constexpr std::size_t record_size_limit = std::size_t{256} << 10U;

/// A program or a library. Both are empty if the job has none.
struct Software {
    std::string path;
    std::string version;

    bool operator==(const Software&) const = default;
};

struct JobGpu {
    std::string bus;
    std::string name;
    std::string uuid;

    bool operator==(const JobGpu&) const = default;
};

/// What has to be read from the node's files. It is left out if they do not answer in time.
struct JobDetails {
    bool is_known = false;
    Software nvcc, compiler, nccl, python;
    TextMap packages;
    std::string driver;
    std::vector<JobGpu> gpus;  ///< All those of the first node, if the job has any.

    bool operator==(const JobDetails&) const = default;
};

struct LoadedLibrary {
    std::string name;  ///< Its SONAME.
    std::string path;
    std::string version;  ///< Empty if it is not known.

    bool operator==(const LoadedLibrary&) const = default;
};

/// A program that was seen to ask for the driver or for a GPU library.
struct Program {
    std::string path;
    std::vector<LoadedLibrary> libraries;
    Strings not_loaded;  ///< Those that it asked for in vain. Healthy programs have some.
    Software python;
    TextMap packages;
    bool has_all_packages = true;
    Strings modules;
    TextMap variables;
    TextMap hidden_variables;  ///< A digest in place of each value that must not be stored.

    bool operator==(const Program&) const = default;
};

/// How the job's script, or the srun that was the job, ended on its first node. Only Slurm knows why it was killed.
struct JobEnd {
    std::int64_t time = 0;  ///< 0 while it runs, for an salloc, and if its node was lost.
    int exit_code = 0;
    int signal = 0;  ///< The one that killed it, or 0.

    bool operator==(const JobEnd&) const = default;
};

/// `first`, with the status of `second` if that is worse.
inline JobEnd worse_of(const JobEnd& first, const JobEnd& second) {
    const bool is_worse = std::pair(second.signal, second.exit_code) > std::pair(first.signal, first.exit_code);
    return is_worse ? JobEnd{first.time, second.exit_code, second.signal} : first;
}

/// What a job had when it started, and what its programs then loaded.
struct JobRecord {
    std::string job;
    std::string array_job;  ///< Both are empty outside an array.
    std::string array_task;
    std::string cluster;
    std::string name;
    std::int64_t time = 0;  ///< Seconds since 1970.
    std::string partition;
    std::string nodes;  ///< As a host list.
    std::string directory;
    Strings output;  ///< As Slurm's file name patterns.
    std::string profile;
    std::string chosen_by;
    std::string config;
    std::string saved_profile;  ///< These two are for a step that joins the job. `state_of` reads them.
    std::string frozen_project;
    Strings left_out;         ///< The variables in a project's `env`. Their values stay on the node.
    TextMap hidden_settings;  ///< A digest of each of those values.
    Strings modules;
    TextMap variables;
    TextMap hidden_variables;
    JobDetails details;
    int gpu_count = 0;  ///< On the first node.

    bool is_watched = false;  ///< The job had the preload library, which takes the notes.
    bool has_all_programs = true;
    std::vector<Program> programs;  ///< The earliest first.
    Strings images;
    bool is_open = false;  ///< The job may still be running. False in a record from before ends were noted.
    JobEnd end;

    bool is_of_sibling = false;  ///< Its software is that of another task of the array. This is not stored.

    /// "123", or "120_3" for a task of an array.
    [[nodiscard]] std::string title() const { return array_job.empty() ? job : array_job + "_" + array_task; }
    bool operator==(const JobRecord&) const = default;
};

/// Whether it is "123", "120_3" or "120+1".
bool is_job_id(std::string_view text);
/// "121" for "120+1", since the components of a heterogeneous job are numbered in a row. Any other id stays as it is.
std::string plain_id(const std::string& id);

std::string encode_job(const JobRecord& record);
/// One line with only what differs between the tasks of an array.
std::string encode_task(const JobRecord& record);
/// Throws if the text is damaged, or is in a later format.
JobRecord decode_job(const std::string& text);

/// The record's saved profile and frozen project, as the variables that a job carries them in.
Environment state_of(const JobRecord& record);

/// The versions, the packages and the GPUs that a job with this environment and this command starts with.
/// It only reads files, because it runs outside the job's limits.
JobDetails read_details(const Environment& job, const Strings& command);

/// What one of Slurm's file name patterns means for this job, with a * for each part that differs from task to task.
std::string output_name(const std::string& pattern, const JobRecord& job);

/// The files that `job.output` leads to, each once.
std::vector<Path> output_files(const JobRecord& job);

}  // namespace gpuenv
