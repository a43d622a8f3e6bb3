#pragma once

#include "config/config.hpp"
#include "doctor/survey.hpp"

namespace gpuenv::cli {

/// What the config says of a partition's GPUs.
doctor::Target partition_target(const Config& config, const std::string& partition);

/// This machine's GPUs or, where it shows none, the partition's.
doctor::Target local_target(const Config& config, const std::string& partition, const Environment& environment);

}  // namespace gpuenv::cli
