// The driver's calls for modules, launches, streams and events.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "context.hpp"
#include "device/layout.hpp"
#include "executor.hpp"

using namespace simgpu;

struct CUfunc_st {
    CUcontext context;
    const Kernel* kernel;
    int shared_limit = usual_shared_bytes;
};

struct CUmod_st {
    CUcontext context;
    std::string code;  ///< The cubin that a real GPU of this architecture would run.
    std::map<std::string, CUfunc_st> functions{};
};

struct CUevent_st {
    CUcontext context;
    bool is_recorded = false;
    std::optional<double> seconds{};  ///< Once its stream has reached it.
};

namespace {

std::atomic<bool> has_run_a_kernel;

template <typename T>
T read_at(const char* bytes) {
    T value{};
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

/// The real fatbin's entry for `arch`. Empty if it has none.
std::string_view code_for(const char* fatbin, int arch) {
    std::string_view best;
    const char* entry = fatbin + read_at<std::uint16_t>(fatbin + 6);
    for (const char* end = entry + read_at<std::uint64_t>(fatbin + 8); entry < end;) {
        const std::string_view code(entry + read_at<std::uint32_t>(entry + 4), read_at<std::uint64_t>(entry + 8));
        const bool is_ptx = read_at<std::uint16_t>(entry) == 1;
        const int built_for = read_at<int>(entry + 28);
        if (built_for <= arch && (is_ptx || built_for / 10 == arch / 10)) best = code;
        entry = code.end();
    }
    return best;
}

LaneFault lane_fault_of(int gpu) {
    static const std::map<std::string, MultiplyUnit> units{{"", MultiplyUnit::none},
                                                           {"fp32", MultiplyUnit::fp32},
                                                           {"fp64", MultiplyUnit::fp64},
                                                           {"fp16", MultiplyUnit::fp16},
                                                           {"bf16", MultiplyUnit::bf16}};
    LaneFault fault;
    std::string unit;
    std::istringstream(text_setting(gpu, "bad_lane")) >> unit >> fault.stuck_port >> fault.stuck_bit >> fault.stuck_at;
    fault.unit = units.at(unit);
    if (fault.stuck_port == 0) fault.is_wrong_on = [](auto a, auto b) { return is_rare_pair(a, b, 1); };
    return fault;
}

void run_kernel(CUctx_st& context, const Kernel& kernel, const Launch& launch) {
    has_run_a_kernel = true;
    const int gpu = context.unit.gpu;
    const double age = std::chrono::duration<double>(std::chrono::steady_clock::now() - context.born).count();
    const bool faults_show = age >= setting(gpu, "faults_after_s");
    if (!std::string_view(kernel.name).starts_with("sweep_"))
        context.sticky_error = static_cast<CUresult>(injected(gpu, kernel.name));

    const std::string_view name = kernel.name;
    const auto rounds =
        kernel.bytes_per_block > 0 ? 0 : read_at<gpuenv::device::Task>(launch.parameters.back().data()).rounds;
    const LaneFault fault = lane_fault_of(gpu);
    const std::string silent = text_setting(gpu, "silent");
    const bool is_silent = silent == "all" || silent == name;
    const bool is_broken = name == "compute_" + text_setting(gpu, "bad_part");
    const double slowdown = name == "compute_" + text_setting(gpu, "slow_part") ? setting(gpu, "slowdown", 2) : 1;
    const bool is_fast = name == "compute_" + text_setting(gpu, "fast_part");
    const double nanoseconds = rounds * (is_fast ? 400 : 2e7);
    const int bad_sm = whole_setting(gpu, "bad_sm", -1);
    const int sms = whole_setting(gpu, "reachable_sms", whole_setting(gpu, "sms", 4));
    const unsigned blocks_in_a_row = whole_setting(gpu, "blocks_in_a_row", 1);
    const bool is_in_range = execute(kernel, launch, [&](unsigned block) -> Sm {
        const unsigned sm = block / blocks_in_a_row % sms;
        if (!faults_show || (bad_sm >= 0 && static_cast<int>(sm) != bad_sm))
            return {.number = sm, .nanoseconds = static_cast<unsigned long long>(nanoseconds)};
        return {sm, is_silent, is_broken, &fault, static_cast<unsigned long long>(nanoseconds * slowdown)};
    });
    if (!is_in_range) context.sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (faults_show) context.memory.apply_faults();
    if (kernel.bytes_per_block > 0) return context.spend(kernel.bytes_per_block * launch.blocks, "memory_speed", 3000);
    context.spend(std::size_t{launch.blocks} * launch.threads * rounds, "compute_speed", 500);
}

}  // namespace

bool CUctx_st::owns(CUstream stream) const {
    return stream == nullptr || std::any_of(streams.begin(), streams.end(), [&](const char& own) {
               return &own == reinterpret_cast<const char*>(stream);
           });
}

void CUctx_st::finish(CUstream stream) {
    for (const auto& work : std::exchange(queued[stream], {})) {
        if (sticky_error == CUDA_SUCCESS) work();
    }
}

/// For the simulated NVML.
extern "C" bool simgpu_has_run_a_kernel() {
    return has_run_a_kernel;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    return in_context("cuModuleLoadData", [&](CUctx_st& context) {
        if (module == nullptr || image == nullptr) return CUDA_ERROR_INVALID_VALUE;
        if (read_at<std::uint32_t>(static_cast<const char*>(image)) != 0xBA55ED50) return CUDA_ERROR_INVALID_IMAGE;
        const std::string_view code = code_for(static_cast<const char*>(image), arch_of(context.unit.gpu));
        if (code.empty()) return CUDA_ERROR_NO_BINARY_FOR_GPU;
        *module = new CUmod_st{&context, std::string(code)};
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    return in_context("cuModuleGetFunction", [&](CUctx_st& context) {
        if (module == nullptr || module->context != &context) return CUDA_ERROR_INVALID_HANDLE;
        const Kernel* kernel = find_kernel(name);
        if (kernel == nullptr || module->code.find(name) == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
        *function = &module->functions.try_emplace(name, CUfunc_st{&context, kernel}).first->second;
        return CUDA_SUCCESS;
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return in_context("cuFuncSetAttribute", [&](CUctx_st& context) {
        if (function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
        if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
            value > most_shared_bytes(context.unit.gpu)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        function->shared_limit = value;
        return CUDA_SUCCESS;
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
    return in_context("cuLaunchKernel", [&](CUctx_st& context) {
        if (function == nullptr || function->context != &context || !context.owns(stream))
            return CUDA_ERROR_INVALID_HANDLE;
        if (grid_x == 0 || grid_x > INT32_MAX || block_x == 0 || block_x > function->kernel->most_threads ||
            shared_bytes > static_cast<unsigned>(function->shared_limit) || parameters == nullptr || extra != nullptr) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1) return CUDA_ERROR_NOT_SUPPORTED;
        // As on a GPU, the launch copies its parameters and succeeds. A later call reports any fault.
        const Kernel& kernel = *function->kernel;
        const Launch launch{grid_x, block_x, shared_bytes, kernel.copy_parameters(parameters)};
        context.queued[stream].emplace_back([&context, &kernel, launch] { run_kernel(context, kernel, launch); });
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    return in_context("cuStreamCreate", [&](CUctx_st& context) {
        *stream = reinterpret_cast<CUstream>(&context.streams.emplace_back());
        return valid_if(flags <= CU_STREAM_NON_BLOCKING);
    });
}

CUresult cuStreamSynchronize(CUstream stream) {
    return in_context("cuStreamSynchronize", [&](CUctx_st& context) {
        if (!context.owns(stream)) return CUDA_ERROR_INVALID_HANDLE;
        context.finish(stream);
        return context.sticky_error;
    });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    return in_context("cuEventCreate", [&](CUctx_st& context) {
        *event = new CUevent_st{&context};
        return valid_if(flags == CU_EVENT_DEFAULT);
    });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return in_context("cuEventRecord", [&](CUctx_st& context) {
        if (event == nullptr || event->context != &context || !context.owns(stream)) return CUDA_ERROR_INVALID_HANDLE;
        *event = {&context, true};
        context.queued[stream].emplace_back([event] { event->seconds = event->context->seconds; });
        return CUDA_SUCCESS;
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    if (start == nullptr || end == nullptr || !start->is_recorded || !end->is_recorded)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!start->seconds || !end->seconds) return CUDA_ERROR_NOT_READY;
    *milliseconds = static_cast<float>((*end->seconds - *start->seconds) * 1e3);
    return CUDA_SUCCESS;
}
