#pragma once

#include <fmt/format.h>

#include <array>

// Old drivers have only the calls that new headers deprecate.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

/// NVML's versioned structs start with their size and version.
template <typename Struct>
constexpr unsigned struct_version(unsigned version) {
    return static_cast<unsigned>(sizeof(Struct)) | version << 24U;
}

// These two are spelled out, because older headers lack them.

struct SramErrors {
    unsigned version = struct_version<SramErrors>(1);
    std::array<unsigned long long, 11> counts{};
    unsigned threshold_is_exceeded = 0;
};

struct FabricHealth {
    unsigned version = struct_version<FabricHealth>(2);
    nvmlGpuFabricInfo_t registration{};
    unsigned mask = 0;
};

inline constexpr const char* not_reported = "this GPU or driver does not report it";

/// "00000000:3B:00.0" as the kernel log has it: "0000:3b:00".
std::string short_bus(std::string_view id);

/// The number of one of NVML's fields, and for a link's field, the link.
using FieldId = std::pair<unsigned, unsigned>;

struct Nvml {
    explicit Nvml(const Strings& directories) : library("libnvidia-ml.so.1", directories) {}

    /// Calls `function`, and throws StopCheck unless it succeeds.
    template <typename Call, typename... Arguments>
    void must(const Call& function, Arguments... arguments) const {
        require(function ? function(arguments...) : NVML_ERROR_FUNCTION_NOT_FOUND, function.name());
    }
    /// Whether `function` exists and succeeds.
    template <typename Call, typename... Arguments>
    bool can(const Call& function, Arguments... arguments) const {
        return function && function(arguments...) == NVML_SUCCESS;
    }
    /// False if this GPU or driver does not have what `function` asks for. Throws StopCheck for any other error.
    template <typename Call, typename... Arguments>
    bool has(const Call& function, Arguments... arguments) const {
        return function && is_available(function(arguments...), function.name());
    }
    bool is_available(nvmlReturn_t result, const char* call) const;
    /// The values of those fields that this GPU and driver have.
    [[nodiscard]] std::map<FieldId, double> fields(nvmlDevice_t gpu, const std::vector<FieldId>& wanted) const;
    void require(nvmlReturn_t result, const char* call) const;
    [[nodiscard]] std::string describe(nvmlReturn_t result) const;

    NvidiaLibrary library;
    GPUENV_FUNCTION(nvmlInit);
    GPUENV_FUNCTION(nvmlErrorString);
    GPUENV_FUNCTION(nvmlSystemGetDriverVersion);
    GPUENV_FUNCTION(nvmlSystemGetProcessName);
    GPUENV_FUNCTION(nvmlDeviceGetCount);
    GPUENV_FUNCTION(nvmlDeviceGetHandleByIndex);
    GPUENV_FUNCTION(nvmlDeviceGetUUID);
    GPUENV_FUNCTION(nvmlDeviceGetName);
    GPUENV_FUNCTION(nvmlDeviceGetSerial);
    GPUENV_FUNCTION(nvmlDeviceGetBoardPartNumber);
    GPUENV_FUNCTION(nvmlDeviceGetVbiosVersion);
    GPUENV_FUNCTION(nvmlDeviceGetMinorNumber);
    GPUENV_FUNCTION(nvmlDeviceGetPciInfo);
    GPUENV_FUNCTION(nvmlDeviceGetCpuAffinity);
    GPUENV_FUNCTION(nvmlDeviceGetCudaComputeCapability);
    GPUENV_FUNCTION(nvmlDeviceGetPersistenceMode);
    GPUENV_FUNCTION(nvmlDeviceGetMigMode);
    GPUENV_FUNCTION(nvmlDeviceGetMaxMigDeviceCount);
    GPUENV_FUNCTION(nvmlDeviceGetMigDeviceHandleByIndex);
    GPUENV_FUNCTION(nvmlDeviceGetTotalEccErrors);
    GPUENV_FUNCTION(nvmlDeviceGetEccMode);
    GPUENV_FUNCTION(nvmlDeviceGetDefaultEccMode);
    GPUENV_FUNCTION_AS(nvmlDeviceGetSramEccErrorStatus, nvmlReturn_t(nvmlDevice_t, SramErrors*));
    GPUENV_FUNCTION(nvmlDeviceGetRemappedRows);
    GPUENV_FUNCTION(nvmlDeviceGetRetiredPagesPendingStatus);
    GPUENV_FUNCTION(nvmlDeviceGetFieldValues);
    GPUENV_FUNCTION(nvmlDeviceGetCurrentClocksThrottleReasons);
    GPUENV_FUNCTION(nvmlDeviceGetNvLinkState);
    GPUENV_FUNCTION(nvmlDeviceGetNvLinkRemoteDeviceType);
    GPUENV_FUNCTION(nvmlDeviceGetNvLinkRemotePciInfo);
    GPUENV_FUNCTION(nvmlDeviceGetP2PStatus);
    GPUENV_FUNCTION(nvmlDeviceGetGpuFabricInfo);
    GPUENV_FUNCTION_AS(nvmlDeviceGetGpuFabricInfoV, nvmlReturn_t(nvmlDevice_t, FabricHealth*));
    // Drivers have the second version from 460, and the third from 510. Their entries are the same.
    using ListProcesses = nvmlReturn_t(nvmlDevice_t, unsigned*, nvmlProcessInfo_v2_t*);
    GPUENV_FUNCTION_AS(nvmlDeviceGetComputeRunningProcesses_v2, ListProcesses);
    GPUENV_FUNCTION_AS(nvmlDeviceGetComputeRunningProcesses_v3, ListProcesses);
    GPUENV_FUNCTION_AS(nvmlDeviceGetGraphicsRunningProcesses_v2, ListProcesses);
    GPUENV_FUNCTION_AS(nvmlDeviceGetGraphicsRunningProcesses_v3, ListProcesses);
    GPUENV_FUNCTION(nvmlDeviceGetMemoryInfo_v2);
    GPUENV_FUNCTION(nvmlDeviceGetEnforcedPowerLimit);
    GPUENV_FUNCTION(nvmlDeviceGetPowerManagementDefaultLimit);
    GPUENV_FUNCTION(nvmlDeviceGetPerformanceState);
    GPUENV_FUNCTION(nvmlDeviceGetPcieReplayCounter);
    GPUENV_FUNCTION(nvmlDeviceGetMaxPcieLinkWidth);
    GPUENV_FUNCTION(nvmlDeviceGetCurrPcieLinkWidth);
    GPUENV_FUNCTION(nvmlDeviceGetCurrPcieLinkGeneration);
};

}  // namespace gpuenv::probe

#pragma GCC diagnostic pop
