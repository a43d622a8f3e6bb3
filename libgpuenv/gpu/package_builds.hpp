#pragma once

#include <array>
#include <optional>
#include <string>

#include "gpu/gpu_target.hpp"

namespace gpuenv {

// Which packages on PyPI and conda-forge are built for which CUDA release and which GPUs.

/// What follows `pip install` for a build of torch, jax, tensorflow or cupy that runs on the target.
std::string pip_arguments_for(const std::string& framework, const GpuTarget& target);

struct CondaBuild {
    std::string package;
    std::string cuda_override;  ///< For CONDA_OVERRIDE_CUDA, since conda chooses CPU builds where it sees no GPU.
};

/// The same for `conda install`.
CondaBuild conda_build_for(const std::string& framework, const GpuTarget& target);

/// The first cuDNN release that has no code for this GPU. Nothing if the latest has.
std::optional<Version> cudnn_dropping(const GpuArch& gpu);

/// The wheel that has ptxas and libdevice for this CUDA, or for CUDA 12 if that is unknown.
std::string nvcc_wheel(const std::optional<Version>& cuda);
/// Where those wheels put them, under site-packages.
inline constexpr std::array nvcc_wheel_directories{"nvidia/cuda_nvcc", "nvidia/cu13"};

}  // namespace gpuenv
