#pragma once

#include <cuda.h>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

inline constexpr int fabric_not_ready_error = 919;  // CUDA_ERROR_FABRIC_NOT_READY, which older headers lack.

/// CUDA_ERROR_DEVICE_UNAVAILABLE: the GPU is busy if a process holds it, and sick if none does.
class GpuUnavailable : public StopCheck {
public:
    explicit GpuUnavailable(const std::string& error)
        : StopCheck(Status::skipped, "the GPU is busy: " + error, Reason::could_not_run), error_(error) {}
    [[nodiscard]] StopCheck with_no_process() const {
        return {Status::failed, "the GPU is unavailable, although no process uses it: " + error_};
    }

private:
    std::string error_;
};

struct Cuda {
    explicit Cuda(const Strings& directories) : library("libcuda.so.1", directories) {}

    /// Calls `function`, and throws StopCheck unless it succeeds.
    template <typename Call, typename... Arguments>
    void must(const Call& function, Arguments... arguments) const {
        require(function(arguments...), function.name());
    }
    void require(CUresult result, const char* call) const;
    /// "CUDA_ERROR_UNKNOWN (999)"
    [[nodiscard]] std::string describe(CUresult result) const;

    NvidiaLibrary library;
    GPUENV_FUNCTION(cuInit);
    GPUENV_FUNCTION(cuGetErrorName);
    GPUENV_FUNCTION(cuDriverGetVersion);
    GPUENV_FUNCTION(cuDeviceGetCount);
    GPUENV_FUNCTION(cuDeviceGet);
    GPUENV_FUNCTION(cuDeviceGetName);
    GPUENV_FUNCTION(cuDeviceGetUuid_v2);
    GPUENV_FUNCTION(cuDeviceGetPCIBusId);
    GPUENV_FUNCTION(cuDeviceGetAttribute);
    GPUENV_FUNCTION(cuDeviceCanAccessPeer);
    GPUENV_FUNCTION(cuDevicePrimaryCtxRetain);
    GPUENV_FUNCTION(cuCtxSetCurrent);
    GPUENV_FUNCTION(cuCtxEnablePeerAccess);
    GPUENV_FUNCTION(cuModuleLoadData);
    GPUENV_FUNCTION(cuModuleGetFunction);
    GPUENV_FUNCTION(cuFuncSetAttribute);
    GPUENV_FUNCTION(cuLaunchKernel);
    GPUENV_FUNCTION(cuStreamCreate);
    GPUENV_FUNCTION(cuStreamSynchronize);
    GPUENV_FUNCTION(cuEventCreate);
    GPUENV_FUNCTION(cuEventRecord);
    // CUDA 13's header asks for a version that only drivers from 570 have.
    GPUENV_FUNCTION_AS(cuEventElapsedTime, CUresult(float*, CUevent, CUevent));
    GPUENV_FUNCTION(cuMemGetInfo);
    GPUENV_FUNCTION(cuMemAlloc);
    GPUENV_FUNCTION(cuMemFree);
    GPUENV_FUNCTION(cuMemAllocHost);
    GPUENV_FUNCTION(cuMemFreeHost);
    GPUENV_FUNCTION(cuMemsetD8Async);
    GPUENV_FUNCTION(cuMemcpyHtoDAsync);
    GPUENV_FUNCTION(cuMemcpyDtoHAsync);
    GPUENV_FUNCTION(cuMemcpyDtoDAsync);
    GPUENV_FUNCTION(cuMemcpyPeerAsync);
};

}  // namespace gpuenv::probe
