#pragma once

#include <functional>

#include "config/config.hpp"

namespace gpuenv {

/// srun, sbatch or salloc, about to send a request to Slurm.
struct Submission {
    Path config_file;
    std::function<Config(Seconds timeout)> read_config;
    Value option;  ///< The last --gpuenv.
    Environment environment;
    bool starts_job = true;  ///< False for a step in an existing job.
    bool is_salloc = false;
};

/// If the submission is to have a project's profile, this reads that file, and makes `submission` name it by its
/// absolute path. The result is what the command must change in its own environment for that.
Patch freeze_project(Submission& submission);

/// The profile's own name. Throws if it is unknown or broken. A step that keeps its job's needs no config.
std::string checked_name(const std::string& name, const Submission& submission);

/// What the command changes in its own environment, so that the nodes find the profile's name and the defaults.
Patch patch_for_submission(const Submission& submission);

}  // namespace gpuenv
