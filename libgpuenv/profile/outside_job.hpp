#pragma once

#include "config/config.hpp"
#include "env/notice.hpp"

namespace gpuenv {

/// Outside a job's tasks, as on a login node, this takes out the settings that use a variable which only a job has,
/// such as ${SLURM_JOB_ID}. It returns a notice for each such variable. In a task, it changes nothing.
Notices leave_out_job_settings(Profile& profile, const Environment& environment);

}  // namespace gpuenv
