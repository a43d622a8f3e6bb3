#include "api/cuda_api.hpp"

#include <fmt/format.h>

namespace gpuenv::probe {
namespace {

constexpr int contained_error = 226;  // CUDA_ERROR_CONTAINED, which older headers lack.

struct Meaning {
    Status status;
    const char* remark;
    Reason cause = Reason::could_not_run;
};

/// Only what correct code cannot get from a sound GPU is a failure. An error that is not listed is a warning.
Meaning meaning_of(CUresult result) {
    switch (static_cast<int>(result)) {
        case CUDA_ERROR_ECC_UNCORRECTABLE:
        case CUDA_ERROR_NVLINK_UNCORRECTABLE:
        case contained_error:
            return {Status::failed, "", Reason::own_hardware};
        case CUDA_ERROR_ILLEGAL_ADDRESS:
        case CUDA_ERROR_ILLEGAL_INSTRUCTION:
        case CUDA_ERROR_MISALIGNED_ADDRESS:
        case CUDA_ERROR_INVALID_ADDRESS_SPACE:
        case CUDA_ERROR_INVALID_PC:
        case CUDA_ERROR_HARDWARE_STACK_ERROR:
        case CUDA_ERROR_LAUNCH_FAILED:
        case CUDA_ERROR_UNKNOWN:
            return {Status::failed, "", Reason::may_be_shared};
        case CUDA_ERROR_SYSTEM_NOT_READY:
        case fabric_not_ready_error:
            return {Status::failed, "the fabric manager is not running: ", Reason::fabric_not_ready};
        case CUDA_ERROR_OUT_OF_MEMORY:
        case CUDA_ERROR_CONTEXT_ALREADY_IN_USE:
            return {Status::skipped, "the GPU is busy: "};
        case CUDA_ERROR_NO_BINARY_FOR_GPU:
        case CUDA_ERROR_INVALID_IMAGE:
        case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
        case CUDA_ERROR_JIT_COMPILATION_DISABLED:
            return {Status::skipped,
                    "the built-in kernels are incompatible with this GPU or driver; rebuild gpuenv with another CUDA "
                    "version: "};
        case CUDA_ERROR_NOT_SUPPORTED:
            return {Status::skipped, ""};
        case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
        case CUDA_ERROR_TOO_MANY_PEERS:
            return {Status::skipped, "", Reason::other};
        default:
            return {Status::warned, "the check could not finish: "};
    }
}

}  // namespace

void Cuda::require(CUresult result, const char* call) const {
    if (result == CUDA_SUCCESS) return;
    const std::string error = fmt::format("{} gave {}", call, describe(result));
    if (result == CUDA_ERROR_DEVICE_UNAVAILABLE) throw GpuUnavailable(error);
    const Meaning meaning = meaning_of(result);
    throw StopCheck(meaning.status, meaning.remark + error, meaning.cause);
}

std::string Cuda::describe(CUresult result) const {
    const char* name = nullptr;
    if (cuGetErrorName) cuGetErrorName(result, &name);
    return fmt::format("{} ({})", name == nullptr ? "CUDA error" : name, static_cast<int>(result));
}

}  // namespace gpuenv::probe
