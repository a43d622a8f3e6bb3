#pragma once

#include "launch/step_launch.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

/// Records who got which profile: once for a job, and again only for a step that asks for another. `ancestors`
/// are the profiles that it extends.
void log_use(gpuenv_spank* spank, const StepLaunch& launch, const Patch& patch, const Strings& ancestors);

}  // namespace gpuenv::spank
