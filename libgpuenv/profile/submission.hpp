#pragma once

#include <functional>

#include "config/config.hpp"
#include "profile/choice.hpp"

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

/// The profile's own name. Throws if there is no such profile. A step that keeps its job's needs no config.
std::string checked_name(const std::string& name, const Submission& submission);

/// What the command changes in its own environment, so that the nodes find the profile's name and the defaults.
Patch patch_for_submission(const Submission& submission);

}  // namespace gpuenv
