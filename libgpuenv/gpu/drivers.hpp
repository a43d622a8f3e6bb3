#pragma once

#include "base/version.hpp"

namespace gpuenv {

// From the tables in NVIDIA's release notes for the toolkit and for PTX.

/// The oldest driver branch, such as 525, that runs programs built with this CUDA. From 11 on, only its major counts.
int driver_for_cuda(const Version& cuda);

/// The oldest driver branch that can compile this version of PTX.
int driver_for_ptx(const Version& ptx);

/// The version of PTX that the compilers of a CUDA release from 11 on write.
Version ptx_of_cuda(const Version& cuda);

/// The newest major CUDA release that a driver runs.
int newest_cuda_major(const Version& driver);

}  // namespace gpuenv
