#include "checks/counters.hpp"

#include <fmt/ranges.h>

#include <array>
#include <thread>

namespace gpuenv::probe {
namespace {

// Spelled out, so that the headers of older toolkits serve.
constexpr unsigned recovery_action_field = 230;
constexpr unsigned long long application_clocks = 0x2;
constexpr unsigned long long software_thermal_slowdown = 0x20;
constexpr std::array<std::pair<unsigned long long, const char*>, 4> slowdowns{{
    {0x8, "hardware slowdown"},
    {software_thermal_slowdown, "too hot"},
    {0x40, "thermal brake"},
    {0x80, "power brake"},
}};

/// Their process ids. Throws StopCheck if NVML cannot tell.
std::vector<unsigned> processes_on(const Nvml& nvml, nvmlDevice_t gpu) {
    // The entries' size differed in one release of the driver, so there is room to spare.
    std::vector<nvmlProcessInfo_t> entries(2048);
    unsigned count = 1024;
    const nvmlReturn_t result = nvml.nvmlDeviceGetComputeRunningProcesses(gpu, &count, entries.data());
    if (result != NVML_ERROR_INSUFFICIENT_SIZE) nvml.require(result, nvml.nvmlDeviceGetComputeRunningProcesses.name());
    std::vector<unsigned> ids;
    for (unsigned i = 0; i < std::min(count, 1024U); ++i) ids.push_back(entries[i].pid);
    return ids;
}

}  // namespace

CheckOutcome check_ecc(const Nvml& nvml, nvmlDevice_t gpu) {
    unsigned long long errors = 0;
    nvml.must(nvml.nvmlDeviceGetTotalEccErrors, gpu, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &errors);
    if (errors > 0)
        return {Status::failed, fmt::format("{} uncorrected ECC errors since the driver was loaded", errors)};
    return {Status::passed, "no uncorrected error"};
}

CheckOutcome check_remap(const Nvml& nvml, nvmlDevice_t gpu) {
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    unsigned failure = 0;
    if (nvml.can(nvml.nvmlDeviceGetRemappedRows, gpu, &corrected, &uncorrected, &pending, &failure)) {
        if (failure != 0) return {Status::failed, "a bad row of memory could not be remapped"};
        if (pending != 0) return {Status::failed, "a bad row of memory is waiting for a reset to be remapped"};
        return {Status::passed, fmt::format("{} rows remapped, none pending", corrected + uncorrected)};
    }
    nvmlEnableState_t retiring = NVML_FEATURE_DISABLED;  // Before Ampere, pages are retired instead.
    nvml.must(nvml.nvmlDeviceGetRetiredPagesPendingStatus, gpu, &retiring);
    if (retiring == NVML_FEATURE_ENABLED)
        return {Status::failed, "a bad page of memory is waiting for a reset to be retired"};
    return {Status::passed, "no page is waiting to be retired"};
}

CheckOutcome check_recovery(const Nvml& nvml, nvmlDevice_t gpu) {
    nvmlFieldValue_t field{};
    field.fieldId = recovery_action_field;
    nvml.must(nvml.nvmlDeviceGetFieldValues, gpu, 1, &field);
    // A driver from before this field calls its number invalid.
    nvml.require(field.nvmlReturn == NVML_ERROR_INVALID_ARGUMENT ? NVML_ERROR_NOT_SUPPORTED : field.nvmlReturn,
                 nvml.nvmlDeviceGetFieldValues.name());
    constexpr std::array actions{"", "a GPU reset", "a reboot", "peer-to-peer traffic to stop", "a drain and a reset"};
    const unsigned action = field.value.uiVal;
    if (action == 0) return {Status::passed, "the driver asks for no action"};
    if (action >= actions.size())
        return {Status::warned, fmt::format("the driver asks for recovery action {}", action)};
    return {Status::failed, fmt::format("the driver asks for {}", actions.at(action))};
}

CheckOutcome check_throttle(const Nvml& nvml, nvmlDevice_t gpu) {
    // A change of clocks shows as a slowdown for a moment, and the last job's heat takes one to go.
    unsigned long long reasons = 0;
    unsigned long long lasting = 0;
    for (const auto& slowdown : slowdowns) lasting |= slowdown.first;
    for (int sample = 0; sample < 4 && lasting != 0; ++sample) {
        if (sample > 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
        nvml.must(nvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu, &reasons);
        lasting &= reasons;
    }
    if (lasting == 0)
        return {Status::passed,
                "the clocks are not throttled",
                {{"clocks_set", (reasons & application_clocks) != 0 ? 1 : 0}}};
    Strings names;
    for (const auto& [bit, name] : slowdowns) {
        if ((lasting & bit) != 0) names.emplace_back(name);
    }
    // A job can run a GPU up to its temperature limit, and that must not drain the node.
    const bool under_load = lasting == software_thermal_slowdown && !processes_on(nvml, gpu).empty();
    return {under_load ? Status::warned : Status::failed, "the clocks are throttled: " + join(names, ", ")};
}

CheckOutcome check_nvlink(const Nvml& nvml, nvmlDevice_t gpu) {
    int links = 0;
    int active = 0;
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        if (!nvml.can(nvml.nvmlDeviceGetNvLinkState, gpu, link, &state)) continue;
        ++links;
        active += state == NVML_FEATURE_ENABLED ? 1 : 0;
    }
    // Whether a link that is down should be up, only the GPU's history tells: a card may have no bridge.
    if (active == 0)
        return {Status::skipped, links == 0 ? "this GPU has no NVLink" : "no link is connected", {{"links", 0}}};
    return {Status::passed, fmt::format("{} of {} links are up", active, links), {{"links", active}}};
}

CheckOutcome check_fabric(const Nvml& nvml, nvmlDevice_t gpu) {
    nvmlGpuFabricInfo_t fabric{};
    nvml.must(nvml.nvmlDeviceGetGpuFabricInfo, gpu, &fabric);
    const bool completed = fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED;
    if (fabric.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED ||
        (completed && fabric.status == NVML_ERROR_NOT_SUPPORTED)) {
        return {Status::skipped, "this GPU is on no NVSwitch fabric"};
    }
    if (!completed) return {Status::failed, "the GPU has not registered with the fabric manager"};
    if (fabric.status != NVML_SUCCESS)
        return {Status::failed, "registering with the fabric gave " + nvml.describe(fabric.status)};
    return {Status::passed, "registered with the fabric manager"};
}

CheckOutcome check_processes(const Nvml& nvml, nvmlDevice_t gpu, int caller) {
    std::vector<unsigned> ids = processes_on(nvml, gpu);
    std::erase(ids, static_cast<unsigned>(caller));
    if (ids.empty()) return {Status::passed, "no other process uses the GPU"};
    return {Status::warned, excerpt(fmt::format("in use by process {}", fmt::join(ids, ", ")), 100)};
}

void add_peer_path(const Nvml& nvml, nvmlDevice_t from, nvmlDevice_t to, CheckOutcome& outcome) {
    nvmlGpuP2PStatus_t status = NVML_P2P_STATUS_UNKNOWN;
    const bool linked = nvml.can(nvml.nvmlDeviceGetP2PStatus, from, to, NVML_P2P_CAPS_INDEX_NVLINK, &status) &&
                        status == NVML_P2P_STATUS_OK;
    outcome.measures["over_nvlink"] = linked ? 1 : 0;
}

void add_pcie_state(const Nvml& nvml, nvmlDevice_t gpu, CheckOutcome& outcome) {
    unsigned lanes = 0;
    unsigned generation = 0;
    if (!nvml.can(nvml.nvmlDeviceGetCurrPcieLinkWidth, gpu, &lanes)) return;
    if (!nvml.can(nvml.nvmlDeviceGetCurrPcieLinkGeneration, gpu, &generation)) return;
    outcome.measures.insert({{"pcie_lanes", lanes}, {"pcie_generation", generation}});
    outcome.message += fmt::format(", over PCIe {} x{}", generation, lanes);
}

}  // namespace gpuenv::probe
