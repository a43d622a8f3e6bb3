// What the driver knows of a GPU's memory.
#include <thread>

#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

double ecc_errors(const Board& gpu, nvmlMemoryErrorType_t kind) {
    unsigned long long errors = 0;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetTotalEccErrors, gpu.handle, kind, NVML_VOLATILE_ECC, &errors);
    return static_cast<double>(errors);
}

double ecc_mode(const Nvml& nvml, nvmlDevice_t gpu) {
    nvmlEnableState_t current = NVML_FEATURE_DISABLED;
    nvmlEnableState_t pending = NVML_FEATURE_DISABLED;
    nvml.must(nvml.nvmlDeviceGetEccMode, gpu, &current, &pending);
    return current == NVML_FEATURE_ENABLED ? 1 : 0;
}

}  // namespace

CheckOutcome check_ecc(const Board& gpu) {
    const double errors = ecc_errors(gpu, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    if (errors > 0)
        return {Status::failed, fmt::format("{:.0f} uncorrected ECC errors since the driver was loaded", errors)};
    return {Status::passed, "no uncorrected error"};
}

CheckOutcome check_ecc_mode(const Board& gpu) {
    if (ecc_mode(gpu.nvml, gpu.handle) > 0) return {Status::passed, "ECC is on", {{"ecc_on", 1}}};
    // Workstation cards are shipped with it off.
    nvmlEnableState_t shipped = NVML_FEATURE_DISABLED;
    gpu.nvml.can(gpu.nvml.nvmlDeviceGetDefaultEccMode, gpu.handle, &shipped);
    if (shipped == NVML_FEATURE_ENABLED || gpu.among_siblings(ecc_mode) > 0)
        return {Status::warned, "ECC is turned off, so memory errors are not found or corrected", {{"ecc_on", 0}}};
    return {Status::skipped, "ECC is off, which is this model's default", {{"ecc_on", 0}}};
}

CheckOutcome check_ecc_rate(const Board& gpu) {
    const double errors = ecc_errors(gpu, NVML_MEMORY_ERROR_TYPE_CORRECTED);
    return {Status::passed,
            fmt::format("{:.0f} corrected errors since the driver was loaded", errors),
            {{"corrected_errors", errors}}};
}

CheckOutcome check_ecc_sram(const Board& gpu) {
    SramErrors errors;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetSramEccErrorStatus, gpu.handle, &errors);
    if (errors.threshold_is_exceeded != 0)
        return {Status::failed, "uncorrected SRAM errors have passed NVIDIA's threshold for replacing the GPU"};
    return {Status::passed, "SRAM errors are under NVIDIA's threshold"};
}

CheckOutcome check_remap(const Board& gpu) {
    const Nvml& nvml = gpu.nvml;
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    unsigned failure = 0;
    if (nvml.has(nvml.nvmlDeviceGetRemappedRows, gpu.handle, &corrected, &uncorrected, &pending, &failure)) {
        if (failure != 0) return {Status::failed, "a bad row of memory could not be remapped"};
        if (pending != 0) return {Status::failed, "a bad row of memory is waiting for a reset to be remapped"};
        return {Status::passed, fmt::format("{} rows remapped, none pending", corrected + uncorrected)};
    }
    nvmlEnableState_t retiring = NVML_FEATURE_DISABLED;  // Before Ampere, pages are retired instead.
    nvml.must(nvml.nvmlDeviceGetRetiredPagesPendingStatus, gpu.handle, &retiring);
    if (retiring == NVML_FEATURE_ENABLED)
        return {Status::failed, "a bad page of memory is waiting for a reset to be retired"};
    return {Status::passed, "no page is waiting to be retired"};
}

CheckOutcome check_leaked_memory(const Board& gpu) {
    if (gpu.is_divided) return {Status::skipped, "other MIG slices share this GPU's memory"};
    // The second version leaves out what the driver reserves.
    nvmlMemory_v2_t memory{};
    memory.version = struct_version<nvmlMemory_v2_t>(2);
    // The memory of a process that has just ended takes a moment to come back.
    for (int sample = 0; sample < 4; ++sample) {
        if (sample > 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
        gpu.nvml.must(gpu.nvml.nvmlDeviceGetMemoryInfo_v2, gpu.handle, &memory);
        if (memory.used <= std::max(memory.total / 100, 1ULL << 29U))
            return {Status::passed, fmt::format("{} MiB are in use", memory.used >> 20U)};
        if (!processes_on(gpu.nvml, gpu.handle).empty()) return {Status::skipped, "a process uses the GPU"};
        // Its memory is a NUMA node, which the kernel manages.
        if (gpu.is_joined_to_cpu()) return {Status::skipped, "the system keeps this GPU's pages after a process ends"};
    }
    return {Status::warned,
            fmt::format("{} of {} MiB are in use, but no process holds them", memory.used >> 20U, memory.total >> 20U)};
}

}  // namespace gpuenv::probe
