#pragma once

// What the parts of the simulated NVML share.

#include <nvml.h>

#include "machine.hpp"

namespace simgpu {

inline bool initialized = false;

inline nvmlDevice_t handle_of(const Unit& unit) {
    return reinterpret_cast<nvmlDevice_t>(const_cast<Unit*>(&unit));
}

/// Runs `work(unit)`, unless the real library would refuse or an error is injected.
template <typename Work>
nvmlReturn_t on_unit(const char* call, nvmlDevice_t device, const void* result, Work work) {
    if (!initialized) return NVML_ERROR_UNINITIALIZED;
    for (const Unit& unit : units()) {
        if (handle_of(unit) != device || result == nullptr) continue;
        if (whole_setting(unit.gpu, "lost") != 0) return NVML_ERROR_GPU_IS_LOST;
        if (const int error = injected(unit.gpu, call)) return static_cast<nvmlReturn_t>(error);
        return work(unit);
    }
    return NVML_ERROR_INVALID_ARGUMENT;
}

/// Gives a setting that belongs to a whole GPU, which a MIG slice's handle cannot be asked for.
template <typename T>
nvmlReturn_t give(const char* call, nvmlDevice_t device, T* result, const char* key, int fallback = 0) {
    return on_unit(call, device, result, [&](const Unit& unit) {
        *result = static_cast<T>(static_cast<long long>(setting(unit.gpu, key, fallback)));
        return unit.slice < 0 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
    });
}

}  // namespace simgpu
