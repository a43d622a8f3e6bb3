#include "executor.hpp"

#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <map>
#include <memory>

#include "language.hpp"
#include "machine.hpp"
// The product's own kernels.
#include "device/kernels.cu"  // NOLINT(bugprone-suspicious-include)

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

template <auto kernel, std::size_t arity>
constexpr Kernel kernel_entry(const char* name, bool has_barriers, std::size_t bytes_per_block = 0) {
    using Each = std::make_index_sequence<arity>;
    const auto copy = [](void** parameters) { return copy_for(kernel, parameters, Each()); };
    const auto run = [](const Parameters& parameters) { call_with(kernel, parameters, Each()); };
    return {name, copy, run, has_barriers, bytes_per_block, real::block_threads};
}

constexpr std::size_t block_bytes = real::cells_per_block * sizeof(real::Cell);
constexpr std::array all_kernels{
    kernel_entry<real::fill_memory, 2>("fill_memory", false, block_bytes),
    kernel_entry<real::verify_memory, 3>("verify_memory", false, block_bytes),
    kernel_entry<real::compute_integer, 3>("compute_integer", false),
    kernel_entry<real::compute_fp32, 3>("compute_fp32", false),
    kernel_entry<real::compute_fp64, 3>("compute_fp64", false),
    kernel_entry<real::compute_shared, 3>("compute_shared", true),
    kernel_entry<real::compute_tensor, 3>("compute_tensor", true),
    kernel_entry<real::compute_bf16, 3>("compute_bf16", true),
};

/// A block whose threads wait for each other. Each has a stack of its own, and runs up to its next barrier in turn.
class Fibers {
public:
    Fibers(const Kernel& kernel, const Launch& launch)
        : kernel_(kernel), launch_(launch), fibers_(new Fiber[launch.threads]) {}

    Fibers(const Fibers&) = delete;
    Fibers& operator=(const Fibers&) = delete;
    ~Fibers() { running = nullptr; }

    void run_block() {
        running = this;
        for (unsigned thread = 0; thread < launch_.threads; ++thread) prepare(fibers_[thread]);
        for (finished_ = 0; finished_ < launch_.threads;) {
            for (place.thread.x = 0; place.thread.x < launch_.threads; ++place.thread.x) {
                swapcontext(&scheduler_, &fibers_[place.thread.x].context);
            }
            if (place.broken == Part::shared) real::shared_words[launch_.shared_bytes / sizeof(real::u32) - 1] |= 4U;
        }
    }

    static void wait_at_barrier() { swapcontext(&running->fibers_[place.thread.x].context, &running->scheduler_); }

private:
    struct Fiber {
        ucontext_t context;
        std::array<char, 32768> stack;
    };

    void prepare(Fiber& fiber) {
        if (getcontext(&fiber.context) != 0) std::abort();
        fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
        fiber.context.uc_link = &scheduler_;
        makecontext(&fiber.context, run_fiber, 0);
    }

    static void run_fiber() {
        running->kernel_.run_thread(running->launch_.parameters);
        ++running->finished_;
    }

    static inline thread_local Fibers* running = nullptr;
    const Kernel& kernel_;
    const Launch& launch_;
    std::unique_ptr<Fiber[]> fibers_;  // NOLINT(modernize-avoid-c-arrays): a vector would touch every stack page.
    ucontext_t scheduler_{};
    unsigned finished_ = 0;
};

thread_local sigjmp_buf* way_out = nullptr;

void on_bad_access(int signal) {
    if (way_out != nullptr) siglongjmp(*way_out, 1);
    (void)std::signal(signal, SIG_DFL);
}

/// `bad_part` breaks only the kernel of that name, so that a test can tell which check found it.
Part broken_part(const Kernel& kernel, const Launch& launch) {
    static const std::map<std::string, Part> parts{{"integer", Part::integer}, {"fp32", Part::fp32},
                                                   {"fp64", Part::fp64},       {"shared", Part::shared},
                                                   {"tensor", Part::tensor},   {"bf16", Part::tensor}};
    const std::string name = text_setting(launch.gpu, "bad_part");
    return launch.faults_show && kernel.name == "compute_" + name ? parts.at(name) : Part::none;
}

bool run_blocks(const Kernel& kernel, const Launch& launch, Fibers& fibers) {
    const Part broken = broken_part(kernel, launch);
    const int bad_sm = whole_setting(launch.gpu, "bad_sm", -1);
    const int sms = whole_setting(launch.gpu, "reachable_sms", whole_setting(launch.gpu, "sms", 4));
    const unsigned blocks_in_a_row = whole_setting(launch.gpu, "blocks_in_a_row", 1);
    real::u32* past_shared = real::shared_words + launch.shared_bytes / sizeof(real::u32);
    *past_shared = 0;
    for (place.block.x = 0; place.block.x < launch.blocks; ++place.block.x) {
        place.sm = place.block.x / blocks_in_a_row % sms;
        place.broken = bad_sm < 0 || static_cast<int>(place.sm) == bad_sm ? broken : Part::none;
        if (kernel.has_barriers) fibers.run_block();
        for (place.thread.x = 0; !kernel.has_barriers && place.thread.x < launch.threads; ++place.thread.x) {
            kernel.run_thread(launch.parameters);
        }
    }
    return *past_shared == 0;
}

}  // namespace

const Kernel* find_kernel(std::string_view name) {
    const auto* found =
        std::find_if(all_kernels.begin(), all_kernels.end(), [&](auto& kernel) { return kernel.name == name; });
    return found == all_kernels.end() ? nullptr : found;
}

bool execute(const Kernel& kernel, const Launch& launch) {
    (void)std::signal(SIGSEGV, on_bad_access);
    Fibers fibers(kernel, launch);
    sigjmp_buf here;
    way_out = &here;
    const bool in_range = sigsetjmp(here, 1) == 0 && run_blocks(kernel, launch, fibers);
    way_out = nullptr;
    return in_range;
}

}  // namespace simgpu

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier)
    simgpu::Fibers::wait_at_barrier();
}
