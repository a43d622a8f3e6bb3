// The driver's calls for devices and contexts.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>

#include "context.hpp"

using namespace simgpu;

namespace {

std::optional<std::vector<Unit>> visible_units;
thread_local CUcontext own_context = nullptr;

/// As the real driver reads CUDA_VISIBLE_DEVICES: up to the first bad entry, and a MIG slice only ever alone.
std::vector<Unit> find_visible() {
    std::vector<Unit> boards = units();
    std::erase_if(boards, [](const Unit& unit) {
        return unit.slice >= 0 || whole_setting(unit.gpu, "lost") != 0 || !text_setting(unit.gpu, "slices").empty();
    });
    const char* order = std::getenv("CUDA_DEVICE_ORDER");
    const bool by_bus = order != nullptr && std::string(order) == "PCI_BUS_ID";
    if (!by_bus && whole_setting(whole_node, "fastest_last") != 0) std::reverse(boards.begin(), boards.end());
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    if (list == nullptr) return boards;

    std::vector<Unit> visible;
    std::istringstream names(list);
    for (std::string name; std::getline(names, name, ',');) {
        const std::size_t before = visible.size();
        for (const Unit& unit : units()) {
            if (unit.slice >= 0 && unit.uuid() == name) return {unit};
        }
        for (std::size_t i = 0; i < boards.size(); ++i) {
            if (name == std::to_string(i) || name == boards[i].uuid()) visible.push_back(boards[i]);
        }
        if (visible.size() == before) break;
    }
    return visible;
}

template <typename Work>
CUresult on_device(const char* call, CUdevice device, const void* result, Work work) {
    if (!visible_units) return CUDA_ERROR_NOT_INITIALIZED;
    if (device < 0 || device >= static_cast<int>(visible_units->size())) return CUDA_ERROR_INVALID_DEVICE;
    if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const Unit& unit = visible_units->at(device);
    if (const int error = injected(unit.gpu, call)) return static_cast<CUresult>(error);
    return work(unit);
}

CUresult copy_text(char* to, int size, const std::string& text) {
    return valid_if(size > 0 && std::snprintf(to, size, "%s", text.c_str()) > 0);
}

}  // namespace

CUcontext simgpu::current_context() {
    return own_context;
}

int simgpu::arch_of(int gpu) {
    return whole_setting(gpu, "arch", 90);
}

int simgpu::most_shared_bytes(int gpu) {
    return arch_of(gpu) >= 70 ? 64 * 1024 : usual_shared_bytes;
}

/// For the simulated NVML.
extern "C" bool simgpu_has_started() {
    return visible_units.has_value();
}

CUresult cuInit(unsigned flags) {
    note("cuInit");
    if (!visible_units)
        std::this_thread::sleep_for(std::chrono::duration<double>(setting(whole_node, "fabric_wait_s")));
    if (const int error = injected(whole_node, "cuInit")) return static_cast<CUresult>(error);
    if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
    if (find_visible().empty()) return CUDA_ERROR_NO_DEVICE;
    if (visible_units) return CUDA_SUCCESS;
    start_gpus();
    visible_units = find_visible();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
    static const std::map<CUresult, const char*> names{{CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                       {CUDA_ERROR_DEVICE_UNAVAILABLE, "CUDA_ERROR_DEVICE_UNAVAILABLE"},
                                                       {CUDA_ERROR_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
                                                       {CUDA_ERROR_ECC_UNCORRECTABLE, "CUDA_ERROR_ECC_UNCORRECTABLE"},
                                                       {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"},
                                                       {CUDA_ERROR_UNKNOWN, "CUDA_ERROR_UNKNOWN"}};
    *name = names.contains(error) ? names.at(error) : nullptr;
    return valid_if(*name != nullptr);
}

CUresult cuDriverGetVersion(int* version) {
    if (version != nullptr) *version = 12040;
    return valid_if(version != nullptr);
}

CUresult cuDeviceGetCount(int* count) {
    return on_device("cuDeviceGetCount", 0, count, [&](auto&) {
        *count = static_cast<int>(visible_units->size());
        return CUDA_SUCCESS;
    });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return on_device("cuDeviceGet", ordinal, device, [&](auto&) {
        *device = ordinal;
        return CUDA_SUCCESS;
    });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
    return on_device("cuDeviceGetName", device, name,
                     [&](const Unit& unit) { return copy_text(name, size, unit.name()); });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
    return on_device("cuDeviceGetPCIBusId", device, id,
                     [&](const Unit& unit) { return copy_text(id, size, "0000:" + unit.bus()); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
    return on_device("cuDeviceGetUuid", device, uuid, [&](const Unit& unit) {
        std::string digits = unit.uuid().substr(4);
        std::erase(digits, '-');
        for (std::size_t i = 0; i < sizeof uuid->bytes; ++i) {
            uuid->bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
        }
        return CUDA_SUCCESS;
    });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return on_device("cuDeviceGetAttribute", device, value, [&](const Unit& unit) {
        const std::map<CUdevice_attribute, int> known{
            {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, arch_of(unit.gpu) / 10},
            {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, arch_of(unit.gpu) % 10},
            {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, whole_setting(unit.gpu, "sms", 4)},
            {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, whole_setting(unit.gpu, "compute_mode")},
            {CU_DEVICE_ATTRIBUTE_INTEGRATED, whole_setting(unit.gpu, "integrated")},
            {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 64 * 1024},
            {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, usual_shared_bytes},
            {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared_bytes(unit.gpu)}};
        if (known.contains(attribute)) *value = known.at(attribute);
        return valid_if(known.contains(attribute));
    });
}

CUresult cuDeviceCanAccessPeer(int* possible, CUdevice device, CUdevice peer) {
    return on_device("cuDeviceCanAccessPeer", device, possible, [&](const Unit& unit) {
        *possible = device == peer ? 0 : whole_setting(unit.gpu, "peer_access", 1);
        return on_device("cuDeviceCanAccessPeer", peer, possible, [](auto&) { return CUDA_SUCCESS; });
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    return on_device("cuDevicePrimaryCtxRetain", device, context, [&](const Unit& unit) {
        if (whole_setting(unit.gpu, "compute_mode") == CU_COMPUTEMODE_PROHIBITED) return CUDA_ERROR_UNKNOWN;
        static std::mutex mutex;
        static std::map<CUdevice, CUctx_st> primary;
        const std::lock_guard lock(mutex);
        if (!primary.contains(device)) note("context " + unit.uuid());
        *context = &primary.try_emplace(device, unit).first->second;
        return CUDA_SUCCESS;
    });
}

CUresult cuCtxSetCurrent(CUcontext context) {
    if (!visible_units) return CUDA_ERROR_NOT_INITIALIZED;
    own_context = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = own_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    return in_context("cuCtxEnablePeerAccess", [&](CUctx_st& context) {
        if (flags != 0 || peer == nullptr || peer == &context) return CUDA_ERROR_INVALID_VALUE;
        if (whole_setting(context.unit.gpu, "peer_access", 1) == 0) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
        return context.peers.insert(peer).second ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    });
}
