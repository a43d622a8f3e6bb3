#pragma once

#include <functional>

#include "config/config.hpp"
#include "env/environment.hpp"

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

// With --export-file, sbatch empties its own environment after the plugin has set gpuenv's variables there, and a
// plugin cannot see that option. So sbatch always sends copies in Slurm's job control environment, which no option
// filters. The batch script's task puts them back in their places.

/// The copies, for an sbatch that has just applied `patch` and so has `environment`. An empty one unsets its variable.
/// Throws if one is too long.
Environment copies_to_send(const Patch& patch, const Environment& environment);

/// The change that turns the copies in a batch script's environment back into the variables.
Patch restore_copies(const Environment& job);

// A node that cannot read the config cannot tell a job that should have a default profile from one that must be left
// alone. So srun and sbatch send along which partitions have a default, and the node takes that out again.

/// The value for `default_table_variable`. Nothing if no partition has a default.
Value default_table(const Config& config);

/// The default that the job's table gives to `partition`, if there is one.
Value default_in_table(const Environment& job, const std::string& partition);

}  // namespace gpuenv
