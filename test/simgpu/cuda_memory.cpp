// The driver's calls for allocating and copying.
#include <sched.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>

#include "context.hpp"

using namespace simgpu;

namespace {

char* pointer_to(CUdeviceptr address) {
    return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// One kind of transfer. `path`_speed and `path`_corrupts are its settings.
struct Route {
    std::string path;
    double usual_speed;
    bool corrupts = false;
};

CUresult transfer(CUctx_st& context, CUstream stream, const Route& route, void* to, const void* from,
                  std::size_t size) {
    if (!context.owns(stream)) return CUDA_ERROR_INVALID_HANDLE;
    if (to == nullptr || from == nullptr) return CUDA_ERROR_INVALID_VALUE;
    context.queued[stream].emplace_back([=, &context] {
        std::memmove(to, from, size);
        const bool corrupts = route.corrupts || whole_setting(context.unit.gpu, route.path + "_corrupts") != 0;
        // Only large ones, as a marginal link would: the small ones carry the checks' own results.
        const bool is_hit = size >= 16384 && corrupts &&
                            (++context.bad_copies == 1 || whole_setting(context.unit.gpu, "only_first_corrupts") == 0);
        if (is_hit) ++static_cast<char*>(to)[size / 2];
        context.memory.apply_faults();
        const bool is_far = route.path == "host" && context.has_far_host_memory;
        context.spend(is_far ? 2 * size : size, (route.path + "_speed").c_str(), route.usual_speed);
    });
    return CUDA_SUCCESS;
}

}  // namespace

void CUctx_st::spend(std::size_t bytes, const char* speed, double usual) {
    thread_local std::minstd_rand noise(std::random_device{}());
    const double jitter = std::uniform_real_distribution(0.98, 1.02)(noise);
    seconds += static_cast<double>(bytes) / 1e9 / setting(unit.gpu, speed, usual) * jitter;
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
    return in_context("cuMemGetInfo", [&](CUctx_st& context) {
        *free = context.memory.free();
        *total = context.memory.total();
        return CUDA_SUCCESS;
    });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
    return in_context("cuMemAlloc", [&](CUctx_st& context) {
        if (address == nullptr || size == 0) return CUDA_ERROR_INVALID_VALUE;
        *address = reinterpret_cast<CUdeviceptr>(context.memory.allocate(size));
        return *address == 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    });
}

CUresult cuMemFree(CUdeviceptr address) {
    return in_context("cuMemFree", [&](CUctx_st& context) {
        note("freed");
        // The real call waits for the GPU first.
        for (const auto& entry : context.queued) context.finish(entry.first);
        return valid_if(context.memory.release(pointer_to(address)));
    });
}

CUresult cuMemAllocHost(void** memory, std::size_t size) {
    return in_context("cuMemAllocHost", [&](CUctx_st& context) {
        cpu_set_t allowed{};
        sched_getaffinity(0, sizeof allowed, &allowed);
        const int near = whole_setting(context.unit.gpu, "near_cpu", -1);
        context.has_far_host_memory = near >= 0 && (CPU_COUNT(&allowed) > 1 || !CPU_ISSET(near, &allowed));
        *memory = std::malloc(size);
        return *memory == nullptr ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    });
}

CUresult cuMemFreeHost(void* memory) {
    if (CUcontext context = current_context()) {
        for (const auto& entry : context->queued) context->finish(entry.first);
    }
    std::free(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t size, CUstream stream) {
    return in_context("cuMemsetD8Async", [&](CUctx_st& context) {
        if (!context.memory.holds(pointer_to(to), size)) return CUDA_ERROR_INVALID_VALUE;
        const auto bytes = std::make_shared<std::string>(size, static_cast<char>(value));
        const CUresult result = transfer(context, stream, {"set", 3000}, pointer_to(to), bytes->data(), size);
        context.queued[stream].emplace_back([bytes] {});  // This keeps them until they are copied.
        return result;
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
    return in_context("cuMemcpyHtoDAsync", [&](CUctx_st& context) {
        if (!context.memory.holds(pointer_to(to), size)) return CUDA_ERROR_INVALID_VALUE;
        return transfer(context, stream, {"host", 50}, pointer_to(to), from, size);
    });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return in_context("cuMemcpyDtoHAsync", [&](CUctx_st& context) {
        if (!context.memory.holds(pointer_to(from), size)) return CUDA_ERROR_INVALID_VALUE;
        return transfer(context, stream, {"host", 50}, to, pointer_to(from), size);
    });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return in_context("cuMemcpyDtoDAsync", [&](CUctx_st& context) {
        if (!context.memory.holds(pointer_to(to), size) || !context.memory.holds(pointer_to(from), size)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        return transfer(context, stream, {"copy", 1500}, pointer_to(to), pointer_to(from), size);
    });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                           std::size_t size, CUstream stream) {
    return in_context("cuMemcpyPeerAsync", [&](CUctx_st& context) {
        if (to_context == nullptr || from_context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
        if (!to_context->memory.holds(pointer_to(to), size) || !from_context->memory.holds(pointer_to(from), size)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        // Without peer access, the real driver goes through the host.
        const bool corrupts = whole_setting(context.unit.gpu, "peer_corrupts_to", -1) == to_context->unit.gpu;
        const Route route = from_context->peers.contains(to_context) ? Route{"peer", 350, corrupts} : Route{"host", 25};
        return transfer(context, stream, route, pointer_to(to), pointer_to(from), size);
    });
}
