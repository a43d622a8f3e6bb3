#pragma once

#include <string>

#include "base/version.hpp"

namespace gpuenv {

// What changed in which release of the CUDA toolkit. For drivers and architectures, see drivers.hpp and gpu_arch.hpp.

inline constexpr int latest_cuda_major = 13;

/// The first nvcc to read NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
inline constexpr Version nvcc_reads_flag_variables{11, 5};
/// The newest gcc that any toolkit before that one accepts.
inline constexpr int newest_gcc_before_flag_variables = 11;
/// The first nvcc to read NVCC_CCBIN.
inline constexpr Version nvcc_reads_ccbin_variable{12, 6};

/// Whether the toolkit's headers conflict with glibc's `cospi`, unless _GNU_SOURCE is turned off.
inline bool conflicts_with_glibc(const Version& cuda, const Version& glibc) {
    return cuda.major < 13 && glibc >= Version{2, 41};
}

/// The name that programs ask the loader for.
inline std::string cudart_soname(int cuda_major) {
    return cuda_major == 11 ? "libcudart.so.11.0" : "libcudart.so." + std::to_string(cuda_major);
}

inline std::string nvrtc_soname(int cuda_major) {
    return cuda_major == 11 ? "libnvrtc.so.11.2" : "libnvrtc.so." + std::to_string(cuda_major);
}

}  // namespace gpuenv
