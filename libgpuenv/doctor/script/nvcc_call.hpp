// A program that the script compiles with nvcc. What its options name is known before the job runs.
#pragma once

#include "doctor/script/place.hpp"
#include "env/environment.hpp"
#include "gpu/gpu_target.hpp"

namespace gpuenv::script {

struct NvccCall {
    Place place{};
    std::optional<std::vector<GpuCode>> codes{};  ///< Nothing if only the job knows them. None for nvcc's default.
    std::optional<Version> cuda{};                ///< Of the nvcc that the script finds, if it finds one.
    bool has_own_toolkit = false;                 ///< The script has chosen it, so no profile changes it.
    bool is_certain = false;                      ///< Whether the script is sure to come to it.
    bool is_run = false;                          ///< Whether the script then starts what it has built.
};

/// What nvcc's options ask for. `words` start with its name.
std::optional<std::vector<GpuCode>> codes_in(const Strings& words);

/// Empty unless this release refuses one of the architectures.
std::string why_build_fails(const NvccCall& call, const Version& cuda);

/// Empty unless the script starts the program, and the target cannot run it. `cuda` is the release that builds it.
std::string why_build_cannot_run(const NvccCall& call, const std::optional<Version>& cuda, const GpuTarget& target);

}  // namespace gpuenv::script
