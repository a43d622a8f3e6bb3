#pragma once

// What the parts of the simulated driver share. Work is done only when its stream is waited for, which is the latest
// that a GPU may do it. Time is a count of bytes moved.

#include <cuda.h>

#include <chrono>
#include <deque>
#include <functional>
#include <set>

#include "device_memory.hpp"
#include "machine.hpp"

struct CUctx_st {
    explicit CUctx_st(simgpu::Unit own) : unit(own), memory(own.gpu) {}

    simgpu::Unit unit;
    simgpu::DeviceMemory memory;
    std::deque<char> streams{};
    std::map<CUstream, std::vector<std::function<void()>>> queued{};
    std::set<CUcontext> peers{};
    CUresult sticky_error = CUDA_SUCCESS;  ///< After a kernel's fault, every call fails.
    double seconds = 0;
    int bad_copies = 0;
    bool has_far_host_memory = false;
    std::chrono::steady_clock::time_point born = std::chrono::steady_clock::now();

    [[nodiscard]] bool owns(CUstream stream) const;
    /// Does what is queued on the stream.
    void finish(CUstream stream);
    /// Moves the clock on, at the GB/s that the setting `speed` gives.
    void spend(std::size_t bytes, const char* speed, double usual);
};

namespace simgpu {

CUcontext current_context();

/// Runs `work(context)` if this thread has a sound context, and no error is injected for `call`.
template <typename Work>
CUresult in_context(const std::string& call, Work work) {
    CUcontext context = current_context();
    if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    if (const int error = injected(context->unit.gpu, call)) return static_cast<CUresult>(error);
    return context->sticky_error != CUDA_SUCCESS ? context->sticky_error : work(*context);
}

inline CUresult valid_if(bool condition) {
    return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

inline constexpr int usual_shared_bytes = 48 * 1024;
/// The most that a kernel can opt in to.
int most_shared_bytes(int gpu);
int arch_of(int gpu);

}  // namespace simgpu
