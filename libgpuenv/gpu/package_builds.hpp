#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "gpu/gpu_target.hpp"

namespace gpuenv {

// Which packages on PyPI and conda-forge are built for which CUDA release and which GPUs.

/// Releases of a framework on PyPI that are built for the same CUDA and the same GPUs.
struct PackageBuild {
    std::string_view framework;  ///< As it is imported.
    std::string_view requirement;
    Version cuda;
    int oldest_gpu;  ///< 70 for sm_70.
    int newest_gpu;
    int oldest_gpu_on_arm = 0;  ///< 0 if PyPI's wheels for aarch64 have no CUDA.
    bool is_on_pypi = true;     ///< For any processor.
};

/// Where a build is looked for.
enum class Source { pypi_x86, pypi_arm, anywhere };
/// PyPI, for the processor of this machine.
Source own_pypi();

/// The frameworks that the table of builds has.
Strings frameworks_with_builds();
/// The newest build that runs on the target. Null if there is none.
const PackageBuild* build_for(const std::string& framework, const GpuTarget& target, Source source = own_pypi());
/// Says that PyPI has none, and where else to look.
std::string no_build_text(const std::string& framework, const GpuTarget& target);
/// What to ask pip for: the build, and limits on what it would bring along.
Strings requirements_of(const PackageBuild& build, const GpuTarget& target);

/// An older torch sets no limit on NumPy, and cannot exchange arrays with NumPy 2.
inline constexpr Version first_torch_for_numpy_2{2, 3};
inline constexpr const char* numpy_1 = "numpy<2";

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
