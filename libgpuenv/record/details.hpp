#pragma once

#include "env/environment.hpp"
#include "record/record.hpp"

namespace gpuenv {

/// The versions, the packages and the GPUs that a job with this environment and this command starts with.
///
/// It only reads files. A program would delay the job, and so would one that ran beside it: under proctrack/cgroup,
/// Slurm sleeps for a second if any process is left when a step ends.
JobDetails read_details(const Environment& job, const Strings& command);

}  // namespace gpuenv
