#pragma once

#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv {

// A node that cannot read the config cannot tell a job that should have a default profile from one that must be left
// alone. So srun and sbatch send along which partitions have a default, and the node takes that out again.

/// The value for `default_table_variable`. Nothing if no partition has a default.
Value default_table(const Config& config);

/// The default that the job's table gives to `partition`, if there is one.
Value default_in_table(const Environment& job, const std::string& partition);

}  // namespace gpuenv
