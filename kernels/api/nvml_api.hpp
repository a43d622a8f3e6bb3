#pragma once

#include <fmt/format.h>

// Old drivers have only the calls that new headers deprecate.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

struct Nvml {
    explicit Nvml(const Strings& directories) : library("libnvidia-ml.so.1", directories) {}

    /// Calls `function`, and throws StopCheck unless it succeeds.
    template <typename Call, typename... Arguments>
    void must(const Call& function, Arguments... arguments) const {
        require(function(arguments...), function.name());
    }
    /// Whether `function` exists and succeeds.
    template <typename Call, typename... Arguments>
    bool can(const Call& function, Arguments... arguments) const {
        return function && function(arguments...) == NVML_SUCCESS;
    }
    void require(nvmlReturn_t result, const char* call) const;
    [[nodiscard]] std::string describe(nvmlReturn_t result) const;

    NvidiaLibrary library;
    GPUENV_FUNCTION(nvmlInit);
    GPUENV_FUNCTION(nvmlErrorString);
    GPUENV_FUNCTION(nvmlSystemGetDriverVersion);
    GPUENV_FUNCTION(nvmlDeviceGetCount);
    GPUENV_FUNCTION(nvmlDeviceGetHandleByIndex);
    GPUENV_FUNCTION(nvmlDeviceGetUUID);
    GPUENV_FUNCTION(nvmlDeviceGetName);
    GPUENV_FUNCTION(nvmlDeviceGetMinorNumber);
    GPUENV_FUNCTION(nvmlDeviceGetPciInfo);
    GPUENV_FUNCTION(nvmlDeviceGetCudaComputeCapability);
    GPUENV_FUNCTION(nvmlDeviceGetMigMode);
    GPUENV_FUNCTION(nvmlDeviceGetMaxMigDeviceCount);
    GPUENV_FUNCTION(nvmlDeviceGetMigDeviceHandleByIndex);
    GPUENV_FUNCTION(nvmlDeviceGetTotalEccErrors);
    GPUENV_FUNCTION(nvmlDeviceGetRemappedRows);
    GPUENV_FUNCTION(nvmlDeviceGetRetiredPagesPendingStatus);
    GPUENV_FUNCTION(nvmlDeviceGetFieldValues);
    GPUENV_FUNCTION(nvmlDeviceGetCurrentClocksThrottleReasons);
    GPUENV_FUNCTION(nvmlDeviceGetNvLinkState);
    GPUENV_FUNCTION(nvmlDeviceGetP2PStatus);
    GPUENV_FUNCTION(nvmlDeviceGetGpuFabricInfo);
    GPUENV_FUNCTION(nvmlDeviceGetComputeRunningProcesses);
    GPUENV_FUNCTION(nvmlDeviceGetCurrPcieLinkWidth);
    GPUENV_FUNCTION(nvmlDeviceGetCurrPcieLinkGeneration);
};

}  // namespace gpuenv::probe

#pragma GCC diagnostic pop
