#include "gpu/library_names.hpp"

#include <array>

#include "base/text.hpp"
#include "gpu/library_stems.h"

namespace gpuenv {

bool is_driver_library(std::string_view name) {
    return starts_with_any(name, std::array{GPUENV_DRIVER_STEMS});
}

bool is_cuda_library(std::string_view name) {
    return !is_driver_library(name) && starts_with_any(name, std::array{GPUENV_CUDA_STEMS});
}

bool is_torch_library(std::string_view name) {
    return name.starts_with("libtorch") || name.starts_with("libc10");
}

}  // namespace gpuenv
