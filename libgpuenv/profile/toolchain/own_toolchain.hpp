#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv {

/// The compilers that a conda or pixi environment brings. They work only with each other.
struct OwnToolchain {
    Path prefix;
    bool has_nvcc;  ///< If not, it has only a gcc.
};

/// Nothing unless such an environment is active.
std::optional<OwnToolchain> find_own_toolchain(const Environment& environment);

struct ToolchainClash {
    std::string message;
    std::string fix;  ///< A command.
};

/// The active environment's nvcc is first on PATH, while CUDA_HOME or CUDACXX leads builds to another toolkit.
std::optional<ToolchainClash> find_toolchain_clash(const Environment& environment);

}  // namespace gpuenv
