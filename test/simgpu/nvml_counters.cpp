// NVML's calls that tell of a GPU's health.
#include <cstdio>
#include <map>
#include <optional>

#include "nvml_unit.hpp"

using namespace simgpu;

namespace {

constexpr unsigned long long mebibyte = 1U << 20U;

/// The fields of a Hopper GPU. Nothing for one that it does not have.
std::optional<double> field_value(int gpu, const nvmlFieldValue_t& field) {
    static const std::map<unsigned, const char*> of_a_link{{NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "nvlink_crc_errors"},
                                                           {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "nvlink_replays"},
                                                           {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "nvlink_recoveries"}};
    if (of_a_link.contains(field.fieldId) && field.scopeId < setting(gpu, "nvlinks", 4))
        return field.scopeId + 1 == setting(gpu, "nvlinks", 4) ? setting(gpu, of_a_link.at(field.fieldId)) : 0;
    if (field.fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) return setting(gpu, "recovery_action");
    if (field.fieldId == NVML_FI_DEV_C2C_LINK_COUNT && setting(gpu, "c2c_links") > 0) return setting(gpu, "c2c_links");
    if (field.fieldId == NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN) return setting(gpu, "slowdown_s") * 1e9;
    return std::nullopt;
}

void fill_field(int gpu, nvmlFieldValue_t& field) {
    const auto value = field_value(gpu, field);
    const bool is_short =
        field.fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION || field.fieldId == NVML_FI_DEV_C2C_LINK_COUNT;
    field.nvmlReturn = value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    if (whole_setting(gpu, "old_fields") != 0) field.nvmlReturn = NVML_ERROR_INVALID_ARGUMENT;
    field.valueType = is_short ? NVML_VALUE_TYPE_UNSIGNED_INT : NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field.value.ullVal = ~0ULL;  // The rest of the union means nothing.
    if (is_short) field.value.uiVal = static_cast<unsigned>(value.value_or(0));
    if (!is_short) field.value.ullVal = static_cast<unsigned long long>(value.value_or(0));
}

/// The GPU that a link leads to. Nothing for a switch.
std::optional<int> neighbour(int gpu, unsigned link) {
    const int group = whole_setting(gpu, "nvlink_group");
    if (group == 0) return std::nullopt;
    const int step = 1 + static_cast<int>(link) * (group - 1) / whole_setting(gpu, "nvlinks", 4);
    return gpu / group * group + (gpu + step) % group;
}

bool is_up(int gpu, unsigned link) {
    if (link >= setting(gpu, "nvlinks_up", setting(gpu, "nvlinks", 4))) return false;
    const auto other = neighbour(gpu, link);
    return !other || (text_setting(gpu, "slices").empty() && text_setting(*other, "slices").empty());
}

template <typename Fabric>
nvmlReturn_t give_registration(const char* call, nvmlDevice_t device, Fabric& fabric) {
    const bool is_starting = setting(whole_node, "fabric_wait_s") > 0 && !ask_cuda("simgpu_has_started");
    give(call, device, &fabric.status, "fabric_status");
    return give(call, device, &fabric.state, "fabric_state",
                is_starting ? NVML_GPU_FABRIC_STATE_IN_PROGRESS : NVML_GPU_FABRIC_STATE_COMPLETED);
}

}  // namespace

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
    return on_unit("nvmlDeviceGetMemoryInfo", device, memory, [&](const Unit& unit) {
        if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
        memory->total = 81559 * mebibyte;
        memory->reserved = 480 * mebibyte;
        memory->used = whole_setting(unit.gpu, "used_mib") * mebibyte;
        memory->free = memory->total - memory->reserved - memory->used;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t kind, nvmlEccCounterType_t counter,
                                         unsigned long long* count) {
    const char* uncorrected = counter == NVML_VOLATILE_ECC ? "ecc_uncorrected" : "ecc_uncorrected_ever";
    return give("nvmlDeviceGetTotalEccErrors", device, count,
                kind == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "ecc_corrected" : uncorrected);
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t* current, nvmlEnableState_t* pending) {
    give("nvmlDeviceGetEccMode", device, pending, "ecc_on", 1);
    return give("nvmlDeviceGetEccMode", device, current, "ecc_on", 1);
}

nvmlReturn_t nvmlDeviceGetDefaultEccMode(nvmlDevice_t device, nvmlEnableState_t* mode) {
    return give("nvmlDeviceGetDefaultEccMode", device, mode, "ecc_default", 1);
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t* status) {
    if (status->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return give("nvmlDeviceGetSramEccErrorStatus", device, &status->bThresholdExceeded, "sram_threshold");
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected,
                                       unsigned* pending, unsigned* failure) {
    give("nvmlDeviceGetRemappedRows", device, corrected, "rows_corrected");
    give("nvmlDeviceGetRemappedRows", device, uncorrected, "rows_uncorrected");
    give("nvmlDeviceGetRemappedRows", device, pending, "remap_pending");
    return give("nvmlDeviceGetRemappedRows", device, failure, "remap_failed");
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t* pending) {
    return give("nvmlDeviceGetRetiredPagesPendingStatus", device, pending, "retirement_pending");
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
    return on_unit("nvmlDeviceGetFieldValues", device, fields, [&](const Unit& unit) {
        for (nvmlFieldValue_t* field = fields; field != fields + count; ++field) fill_field(unit.gpu, *field);
        return unit.slice < 0 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
    });
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons) {
    thread_local int calls = 0;
    const auto is_set = [](const char* key) { return !text_setting(whole_node, key).empty(); };
    const char* key = ++calls == 1 && is_set("brief_throttle") ? "brief_throttle" : "throttle";
    return give("nvmlDeviceGetCurrentClocksThrottleReasons", device, reasons, key, 1);
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t* state) {
    return give("nvmlDeviceGetPerformanceState", device, state, "performance_state");
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
    const nvmlReturn_t result = give("nvmlDeviceGetEnforcedPowerLimit", device, milliwatts, "power_limit_w", 700);
    *milliwatts *= 1000;
    return result;
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
    return on_unit("nvmlDeviceGetPowerManagementDefaultLimit", device, milliwatts, [&](auto&) {
        *milliwatts = 700'000;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* state) {
    return on_unit("nvmlDeviceGetNvLinkState", device, state, [&](const Unit& unit) {
        *state = is_up(unit.gpu, link) ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
        return link < setting(unit.gpu, "nvlinks", 4) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t* type) {
    return on_unit("nvmlDeviceGetNvLinkRemoteDeviceType", device, type, [&](const Unit& unit) {
        if (!is_up(unit.gpu, link)) return NVML_ERROR_NOT_SUPPORTED;
        *type = neighbour(unit.gpu, link) ? NVML_NVLINK_DEVICE_TYPE_GPU : NVML_NVLINK_DEVICE_TYPE_SWITCH;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
    return on_unit("nvmlDeviceGetNvLinkRemotePciInfo", device, pci, [&](const Unit& unit) {
        const auto other = is_up(unit.gpu, link) ? neighbour(unit.gpu, link) : std::nullopt;
        if (!other) return NVML_ERROR_NOT_SUPPORTED;
        (void)std::snprintf(pci->busId, sizeof pci->busId, "00000000:%s", Unit{*other}.bus().c_str());
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t from, nvmlDevice_t to, nvmlGpuP2PCapsIndex_t kind,
                                    nvmlGpuP2PStatus_t* status) {
    if (to == nullptr || kind != NVML_P2P_CAPS_INDEX_NVLINK) return NVML_ERROR_INVALID_ARGUMENT;
    return give("nvmlDeviceGetP2PStatus", from, status, "nvlink_path", NVML_P2P_STATUS_OK);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* fabric) {
    if (fabric == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
    return give_registration("nvmlDeviceGetGpuFabricInfo", device, *fabric);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* fabric) {
    if (fabric->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    auto* older = reinterpret_cast<nvmlGpuFabricInfo_v2_t*>(fabric);
    const char* call = "nvmlDeviceGetGpuFabricInfoV";
    give_registration(call, device, *older);
    return give(call, device, &older->healthMask, "fabric_health", 0xAA);  // "False" four times, as on a GB200.
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
    return give("nvmlDeviceGetCurrPcieLinkWidth", device, lanes, "pcie_lanes", 16);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
    return on_unit("nvmlDeviceGetMaxPcieLinkWidth", device, lanes, [&](auto&) {
        *lanes = 16;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
    return give("nvmlDeviceGetCurrPcieLinkGeneration", device, generation, "pcie_generation", 5);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned* count) {
    return give("nvmlDeviceGetPcieReplayCounter", device, count, "pcie_replays", 150);  // As on a healthy H100.
}
