#pragma once

#include "gpu/gpu_arch.hpp"

namespace gpuenv {

/// The architecture of a common card, named as in "A100", "Tesla V100-SXM2" or "rtx4090". Nothing if it is not known.
std::optional<GpuArch> arch_of_model(std::string_view name);

}  // namespace gpuenv
