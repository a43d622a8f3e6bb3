#include "gpu/library_names.hpp"

#include <array>

#include "base/ranges.hpp"

namespace gpuenv {

bool is_driver_library(std::string_view name) {
    return name.starts_with("libcuda.so") || name.starts_with("libnvidia-");
}

bool is_cuda_library(std::string_view name) {
    constexpr std::array stems{"libcuda",       "libcublas",    "libcudnn",   "libcufft",       "libcurand",
                               "libcusolver",   "libcusparse",  "libcupti",   "libcutensor",    "libnccl",
                               "libnvrtc",      "libnvJitLink", "libnvshmem", "libnpp",         "libnvjpeg",
                               "libnvToolsExt", "libnvvm",      "libnvinfer", "libnvonnxparser"};
    return !is_driver_library(name) && starts_with_any(name, stems);
}

bool is_torch_library(std::string_view name) {
    return name.starts_with("libtorch") || name.starts_with("libc10");
}

}  // namespace gpuenv
