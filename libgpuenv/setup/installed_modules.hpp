#pragma once

#include "base/files.hpp"
#include "base/version.hpp"
#include "env/environment.hpp"

namespace gpuenv::setup {

/// A module that brings a toolkit, with those that go with it.
struct ModuleStack {
    std::string module;
    Version cuda;
    std::optional<Version> nvhpc;  ///< Its release, if the module is NVIDIA's HPC SDK.
    Strings load;                  ///< The prerequisites, the module, and a cuDNN and an NCCL for its CUDA.
};

struct FoundModules {
    Path init;
    Strings use;
    std::vector<ModuleStack> stacks{};  ///< Oldest first.
    Strings left_out{};                 ///< Modules of these kinds that did not load, or that fit no toolkit.
};

/// Each stack has been loaded once. Empty if there is no module system.
FoundModules find_module_stacks(const Environment& environment);

}  // namespace gpuenv::setup
