#include "sweep_choices.hpp"

#include <fmt/format.h>

#include "checks/active.hpp"
#include "gpu_test.hpp"

extern "C" const unsigned char gpuenv_sweep_choices[];  // NOLINT(modernize-avoid-c-arrays): defined in fatbin.c.

namespace gpuenv::probe {
namespace {

struct SweepChoice {
    u32 threads, cells, is_streaming;

    [[nodiscard]] std::size_t block_bytes() const { return sizeof(device::Cell) * threads * cells; }
};

#define GPUENV_AS_VALUE(threads, cells, is_streaming) SweepChoice{threads, cells, is_streaming},
constexpr std::array sweep_choices{GPUENV_SWEEP_CHOICES(GPUENV_AS_VALUE)};

/// The seconds of the march test's three passes.
double time_sweep(const Device& gpu, CUfunction kernel, const SweepChoice& choice, Buffer buffer) {
    Buffer mismatches = gpu.fresh_results(sizeof(device::Mismatches));
    const auto blocks = static_cast<u32>(buffer.size / choice.block_bytes());
    device::Pattern pattern = fresh_pattern(buffer);
    const double seconds = gpu.time([&] {
        for (u32 pass = 0; pass < 3; ++pass) {
            pattern.mask = pass == 2 ? ~0ULL : 0;
            std::array<void*, 4> arguments{&buffer.address, &pattern, &mismatches.address, &pass};
            gpu.cuda().must(gpu.cuda().cuLaunchKernel, kernel, blocks, 1U, 1U, choice.threads, 1U, 1U, 0U, gpu.stream(),
                            arguments.data(), nullptr);
        }
    });
    const auto found = gpu.read<device::Mismatches>(mismatches).front();
    insist(found.count == 0 && found.blocks == 2ULL * blocks,
           fmt::format("{} wrong words, and {} of {} blocks answered", found.count, found.blocks, 2ULL * blocks));
    return seconds;
}

}  // namespace

void compare_sweeps(const Device& gpu, TestMemory& memory, Findings& findings) {
    const Cuda& cuda = gpu.cuda();
    CUmodule module = nullptr;
    cuda.must(cuda.cuModuleLoadData, &module, gpuenv_sweep_choices);
    const Buffer room = memory.samples(std::size_t{4} << 30U).first;
    const std::size_t largest_block = sweep_choices.back().block_bytes();
    const Buffer buffer = room.part(0, room.size / largest_block * largest_block);
    const double copy = measure_copy(gpu, memory);
    for (const SweepChoice& choice : sweep_choices) {
        const bool is_default = choice.threads == device::block_threads && choice.cells == device::cells_per_thread &&
                                choice.is_streaming == 0;
        const std::string name = fmt::format("sweep_{}_{}_{}", choice.threads, choice.cells, choice.is_streaming);
        findings.test(gpu, name + (is_default ? ", which is the gate's" : ""), [&] {
            CUfunction kernel = nullptr;
            cuda.must(cuda.cuModuleGetFunction, &kernel, module, name.c_str());
            const double speed = best_speed(4 * static_cast<double>(buffer.size),
                                            [&] { return time_sweep(gpu, kernel, choice, buffer); });
            findings.add("sweep", {{"gpu", std::to_string(gpu.ordinal())},
                                   {"threads", choice.threads},
                                   {"cells", choice.cells},
                                   {"streaming", choice.is_streaming != 0},
                                   {"is_default", is_default},
                                   {"gb_per_s", speed},
                                   {"copy_gb_per_s", copy}});
            return fmt::format("{:.0f} GB/s, {:.0f}% of the driver's copy", speed, 100 * speed / copy);
        });
    }
}

}  // namespace gpuenv::probe
