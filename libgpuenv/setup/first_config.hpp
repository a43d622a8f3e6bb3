#pragma once

#include "env/environment.hpp"
#include "gpu/gpu_arch.hpp"

namespace gpuenv::setup {

struct LocalGpu {
    GpuArch arch;
    std::string driver;
};

/// A commented config for what this machine has. It changes no job until an admin or a user asks for a profile.
std::string first_config(const Strings& more_places, const std::optional<LocalGpu>& gpu,
                         const Environment& environment);

}  // namespace gpuenv::setup
