#pragma once

#include "config/config.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// What the config says of a partition's GPUs.
GpuTarget partition_target(const Config& config, const std::string& partition);

/// This machine's GPUs or, where it shows none, the partition's.
GpuTarget local_target(const Config& config, const std::string& partition, const Environment& environment);

}  // namespace gpuenv::doctor
