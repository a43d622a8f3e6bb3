// NVML's calls that say which GPUs there are, and who uses them.
#include <algorithm>
#include <cstdio>
#include <fstream>

#include "nvml_unit.hpp"

using namespace simgpu;

namespace {

nvmlReturn_t give_text(char* to, unsigned size, const std::string& text) {
    return std::snprintf(to, size, "%s", text.c_str()) < static_cast<int>(size) ? NVML_SUCCESS
                                                                                : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t give_process(const char* call, const char* key, nvmlDevice_t device, unsigned* count,
                          nvmlProcessInfo_t* entries) {
    return on_unit(call, device, count, [&](const Unit& unit) {
        const unsigned process = whole_setting(unit.gpu, key);
        const unsigned room = *count;
        *count = process == 0 ? 0 : 1;
        if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;
        if (process != 0) entries->pid = process;
        return NVML_SUCCESS;
    });
}

}  // namespace

nvmlReturn_t nvmlInit() {
    const auto result = static_cast<nvmlReturn_t>(injected(whole_node, "nvmlInit"));
    initialized = result == NVML_SUCCESS;
    start_gpus();
    return result;
}

const char* nvmlErrorString(nvmlReturn_t result) {
    if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH) return "Driver/library version mismatch";
    return result == NVML_ERROR_GPU_IS_LOST ? "GPU is lost" : "Simulated error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
    return initialized ? give_text(version, size, text_setting(whole_node, "driver", "550.90.07"))
                       : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned process, char* name, unsigned size) {
    std::string program;
    std::getline(std::ifstream("/proc/" + std::to_string(process) + "/cmdline"), program, '\0');
    return program.empty() ? NVML_ERROR_NOT_FOUND : give_text(name, size, program);
}

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) {
    *count = whole_setting(whole_node, "gpus", 4);
    return initialized ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
    if (index >= units().size() || units()[index].slice >= 0) return NVML_ERROR_INVALID_ARGUMENT;
    return on_unit("nvmlDeviceGetHandleByIndex", handle_of(units()[index]), device, [&](const Unit& unit) {
        *device = handle_of(unit);
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
    return on_unit("nvmlDeviceGetUUID", device, uuid,
                   [&](const Unit& unit) { return give_text(uuid, size, unit.uuid()); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
    return on_unit("nvmlDeviceGetName", device, name,
                   [&](const Unit& unit) { return give_text(name, size, unit.name()); });
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* serial, unsigned size) {
    return on_unit("nvmlDeviceGetSerial", device, serial, [&](const Unit& unit) {
        return give_text(serial, size,
                         std::to_string(1652837461000LL + 100LL * whole_setting(unit.gpu, "serial") + unit.gpu));
    });
}

nvmlReturn_t nvmlDeviceGetBoardPartNumber(nvmlDevice_t device, char* number, unsigned size) {
    return on_unit("nvmlDeviceGetBoardPartNumber", device, number,
                   [&](const Unit&) { return give_text(number, size, "692-SIM00-0200-000"); });
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* version, unsigned size) {
    return on_unit("nvmlDeviceGetVbiosVersion", device, version,
                   [&](const Unit&) { return give_text(version, size, "96.00.00.00.01"); });
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* minor) {
    return on_unit("nvmlDeviceGetMinorNumber", device, minor, [&](const Unit& unit) {
        return give("nvmlDeviceGetMinorNumber", device, minor, "minor", unit.gpu);
    });
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) {
    return on_unit("nvmlDeviceGetPciInfo", device, pci, [&](const Unit& unit) {
        return give_text(pci->busId, sizeof pci->busId, "00000000:" + unit.bus());
    });
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned size, unsigned long* cpus) {
    return on_unit("nvmlDeviceGetCpuAffinity", device, cpus, [&](const Unit& unit) {
        if (text_setting(unit.gpu, "near_cpu").empty()) return NVML_ERROR_NOT_SUPPORTED;
        const unsigned cpu = whole_setting(unit.gpu, "near_cpu");
        std::fill_n(cpus, size, 0);
        if (cpu / 64 < size) cpus[cpu / 64] = 1UL << cpu % 64;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
    int arch = 0;
    const nvmlReturn_t result = give("nvmlDeviceGetCudaComputeCapability", device, &arch, "arch", 90);
    *major = arch / 10;
    *minor = arch % 10;
    return result;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
    return give("nvmlDeviceGetMaxMigDeviceCount", device, count, "most_slices", 7);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* slice) {
    return on_unit("nvmlDeviceGetMigDeviceHandleByIndex", device, slice, [&](const Unit& board) {
        for (const Unit& unit : units()) {
            if (unit.gpu != board.gpu || unit.slice != static_cast<int>(index)) continue;
            *slice = handle_of(unit);
            return NVML_SUCCESS;
        }
        return NVML_ERROR_NOT_FOUND;
    });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* pending) {
    return on_unit("nvmlDeviceGetMigMode", device, mode, [&](const Unit& unit) {
        *mode = *pending = text_setting(unit.gpu, "slices").empty() ? NVML_DEVICE_MIG_DISABLE : NVML_DEVICE_MIG_ENABLE;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t* mode) {
    return on_unit("nvmlDeviceGetPersistenceMode", device, mode, [&](const Unit& unit) {
        *mode = setting(unit.gpu, "start_s") > 0 ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
        return NVML_SUCCESS;
    });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* entries) {
    return give_process("nvmlDeviceGetComputeRunningProcesses", "process", device, count, entries);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_t* entries) {
    return give_process("nvmlDeviceGetGraphicsRunningProcesses", "graphics_process", device, count, entries);
}

// The header declares these two only for programs that turn its renaming off.
extern "C" nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                                nvmlProcessInfo_v2_t* entries) {
    return give_process("nvmlDeviceGetComputeRunningProcesses", "process", device, count, entries);
}

extern "C" nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                                 nvmlProcessInfo_v2_t* entries) {
    return give_process("nvmlDeviceGetGraphicsRunningProcesses", "graphics_process", device, count, entries);
}
