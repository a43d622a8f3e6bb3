#pragma once

#include <string_view>

namespace gpuenv {

// What a library is, by its file's name.

/// It comes with the GPU's driver, and so may be on a node though it is not on this machine.
bool is_driver_library(std::string_view name);
/// It is part of CUDA's toolkit, cuDNN, NCCL or TensorRT.
bool is_cuda_library(std::string_view name);
bool is_torch_library(std::string_view name);

}  // namespace gpuenv
