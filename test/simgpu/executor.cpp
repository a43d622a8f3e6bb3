#include "executor.hpp"

#include <csetjmp>
#include <csignal>

#include "fibers.hpp"
#include "language.hpp"
// The product's own kernels.
#include "device/kernels.cu"
#include "sweep_choices.cu"

namespace gpuenv::device {
// Longer than any launch may ask for, so that a write past the end can be seen.
thread_local u32 shared_words[20 * 1024];  // NOLINT(modernize-avoid-c-arrays)
}  // namespace gpuenv::device

namespace simgpu {
namespace {

namespace real = gpuenv::device;

template <typename... Types, std::size_t... indices>
Parameters copy_for(void (* /*kernel*/)(Types...), void** parameters, std::index_sequence<indices...> /*each*/) {
    return {std::string(static_cast<const char*>(parameters[indices]),
                        sizeof(Types))...};  // NOLINT(bugprone-sizeof-expression)
}

template <typename... Types, std::size_t... indices>
void call_with(void (*kernel)(Types...), const Parameters& parameters, std::index_sequence<indices...> /*each*/) {
    kernel(*reinterpret_cast<const Types*>(parameters[indices].data())...);
}

template <typename... Types>
std::index_sequence_for<Types...> indices_of(void (*kernel)(Types...));

template <auto kernel>
constexpr Kernel kernel_entry(const char* name, bool has_barriers, std::size_t bytes_per_block = 0,
                              unsigned threads = real::block_threads) {
    using Each = decltype(indices_of(kernel));
    const auto copy = [](void** parameters) { return copy_for(kernel, parameters, Each()); };
    const auto run = [](const Parameters& parameters) { call_with(kernel, parameters, Each()); };
    return {name, copy, run, has_barriers, bytes_per_block, threads};
}

#define KERNEL(name, ...) kernel_entry<real::name>(#name, __VA_ARGS__)
// Its three passes move each byte four times.
#define SWEEP(threads, cells, is_streaming)                                                                     \
    KERNEL(sweep_##threads##_##cells##_##is_streaming, false, sizeof(real::Cell) * (threads) * (cells) * 4 / 3, \
           threads),

constexpr std::size_t block_bytes = real::cells_per_block * sizeof(real::Cell);
constexpr std::array all_kernels{KERNEL(fill_memory, false, block_bytes),
                                 KERNEL(invert_memory, false, 2 * block_bytes),
                                 KERNEL(verify_memory, false, block_bytes),
                                 KERNEL(compute_integer, false),
                                 KERNEL(compute_fp32, false),
                                 KERNEL(compute_fp64, false),
                                 KERNEL(compute_speed_test, false),
                                 KERNEL(compute_shared, true),
                                 KERNEL(compute_tensor, true),
                                 KERNEL(compute_bf16, true),
                                 KERNEL(compute_dense_fp16, false),
                                 KERNEL(compute_dense_bf16, false),
                                 KERNEL(compute_dense_tf32, false),
                                 KERNEL(compute_dense_int8, false),
                                 KERNEL(compute_dense_fp64, false),
                                 KERNEL(compute_dense_fp8, false),
                                 KERNEL(compute_halves, false),
                                 KERNEL(compute_special, false),
                                 KERNEL(compute_shuffles, true),
                                 KERNEL(compute_atomics, true),
                                 KERNEL(compute_registers, false),
                                 KERNEL(compute_l1, false),
                                 KERNEL(compute_l2, false),
                                 GPUENV_SWEEP_CHOICES(SWEEP)};

thread_local sigjmp_buf* way_out = nullptr;

void on_bad_access(int signal) {
    if (way_out != nullptr) siglongjmp(*way_out, 1);
    (void)std::signal(signal, SIG_DFL);
}

bool run_blocks(const Kernel& kernel, const Launch& launch, const std::function<Sm(unsigned)>& sm_of) {
    real::u32* past_shared = real::shared_words + launch.shared_bytes / sizeof(real::u32);
    *past_shared = 0;
    const auto run_thread = [&] { kernel.run_thread(launch.parameters); };
    for (unsigned block = 0; block < launch.blocks; ++block) {
        const Sm sm = sm_of(block);
        if (sm.is_silent) continue;
        const bool has_stuck_word = sm.is_broken && launch.shared_bytes > 0;
        place = {{}, {block}, sm.number, sm.is_broken && !has_stuck_word, sm.fault, sm.nanoseconds};
        if (kernel.has_barriers) {
            run_with_barriers(launch.threads, run_thread, [&] {
                if (has_stuck_word) past_shared[-1] |= 4U;
            });
        }
        for (place.thread.x = 0; !kernel.has_barriers && place.thread.x < launch.threads; ++place.thread.x)
            run_thread();
    }
    return *past_shared == 0;
}

}  // namespace

const Kernel* find_kernel(std::string_view name) {
    const auto* found =
        std::find_if(all_kernels.begin(), all_kernels.end(), [&](auto& kernel) { return kernel.name == name; });
    return found == all_kernels.end() ? nullptr : found;
}

bool execute(const Kernel& kernel, const Launch& launch, const std::function<Sm(unsigned)>& sm_of) {
    (void)std::signal(SIGSEGV, on_bad_access);
    sigjmp_buf here;
    way_out = &here;
    const bool in_range = sigsetjmp(here, 1) == 0 && run_blocks(kernel, launch, sm_of);
    way_out = nullptr;
    return in_range;
}

}  // namespace simgpu
