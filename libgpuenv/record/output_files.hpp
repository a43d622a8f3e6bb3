#pragma once

#include "base/files.hpp"
#include "record/record.hpp"

namespace gpuenv {

/// What one of Slurm's file name patterns means for this job, with a * for each part that differs from task to task.
std::string output_name(const std::string& pattern, const JobRecord& job);

/// The files that `job.output` leads to, each once.
std::vector<Path> output_files(const JobRecord& job);

}  // namespace gpuenv
