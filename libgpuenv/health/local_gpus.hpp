#pragma once

#include "config/config.hpp"
#include "env/environment.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

/// This machine's GPUs as NVML lists them, narrowed to CUDA_VISIBLE_DEVICES where that names some of them. It starts
/// no CUDA. Empty without a driver or a probe.
std::vector<Gpu> local_gpus(const GateSettings& settings, const Environment& environment);

}  // namespace gpuenv::health
