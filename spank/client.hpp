#pragma once

#include "settings.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

// In srun, sbatch and salloc, as the user. Nothing here touches a path that belongs to the nodes.

/// Whether this process is that one of Slurm's commands. SPANK gives sbatch, salloc and scrontab one context.
bool is_client(std::string_view program);

/// For a command that starts a job. The read then overlaps with Slurm's reading of the options.
void start_reading_config(const Settings& settings);

/// Keeps Slurm from presenting the enclosing job's --gpuenv as if it had been typed. Call before options are read.
void forget_inherited_option();

[[noreturn]] void list_and_exit(const Settings& settings);

/// Whether the whole command line is --gpuenv=list. Newer releases of sbatch wait for a script before they pass any
/// option on.
bool asks_only_for_list();

/// Refuses an unknown name, and puts the name where the job's steps will find it.
void check_and_pass_on(gpuenv_spank* spank, const Settings& settings);

}  // namespace gpuenv::spank
