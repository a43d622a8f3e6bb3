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

/// How the job's script, or the srun that was the job, ended on its first node. Only Slurm knows why it was killed.
struct JobEnd {
    std::int64_t time = 0;  ///< 0 while it runs, for an salloc, and if its node was lost.
    int exit_code = 0;
    int signal = 0;  ///< The one that killed it, or 0.

    bool operator==(const JobEnd&) const = default;
};

/// What a job had when it started.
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
    Strings left_out;  ///< Variables that the profile sets, and whose values look secret.
    Strings modules;
    TextMap variables;
    JobDetails details;
    JobEnd end;

    /// "123", or "120_3" for a task of an array.
    [[nodiscard]] std::string title() const { return array_job.empty() ? job : array_job + "_" + array_task; }
    bool operator==(const JobRecord&) const = default;
};

/// Whether it is "123", "120_3" or "120+1".
bool is_job_id(std::string_view text);

std::string encode_job(const JobRecord& record);
/// Throws if the text is damaged, or is in a later format.
JobRecord decode_job(const std::string& text);

/// Whether a variable looks like a secret, by its name or by what is in its value. A ${NAME} only refers to one.
bool is_secret(const std::string& name, const std::string& value);

/// The versions, the packages and the GPUs that a job with this environment and this command starts with.
///
/// It only reads files. A program would delay the job, and so would one that ran beside it: under proctrack/cgroup,
/// Slurm sleeps for a second if any process is left when a step ends.
JobDetails read_details(const Environment& job, const Strings& command);

/// What one of Slurm's file name patterns means for this job, with a * for each part that differs from task to task.
std::string output_name(const std::string& pattern, const JobRecord& job);

/// The files that `job.output` leads to, each once.
std::vector<Path> output_files(const JobRecord& job);

}  // namespace gpuenv
