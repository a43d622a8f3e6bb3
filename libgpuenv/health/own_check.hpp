#pragma once

#include "health/check_call.hpp"

namespace gpuenv::health {

/// Gives the file of the NCCL that a Python would load, which is empty if it loads none, and then any notices.
/// Only doctor's model can tell, and the health checks do not build on that.
using NcclFinder = Strings (*)(const std::string& python, const Environment& environment);

/// Checks the GPUs, the CUDA and the NCCL that the caller's environment leads to. It never drains. The step's other
/// tasks wait a moment for `deliver` to return. An error means bad usage or `unchecked`, and never a problem of a GPU.
void check_own_gpus(const CheckRequest& request, NcclFinder find_nccl,
                    const std::function<void(const CheckAnswer&)>& deliver);

}  // namespace gpuenv::health
