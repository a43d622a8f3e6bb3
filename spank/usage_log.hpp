#pragma once

#include "env/environment.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

/// Records who got which profile: once for a job, and again only for a step that asks for another.
void log_use(gpuenv_spank* spank, const Environment& job, const Patch& patch, const std::string& partition,
             bool is_named);

}  // namespace gpuenv::spank
