// The tests and the benchmarks that need a GPU. They use those in CUDA_VISIBLE_DEVICES, which should be idle.
#include <CLI/CLI.hpp>

#include "gpu_test.hpp"
#include "probe/inventory.hpp"

namespace gpuenv::probe {
namespace {

void run_parts(const Strings& parts, bool is_small, Findings& findings) {
    // First, while this process holds no context that would keep the GPU awake.
    if (contains(parts, "levels")) run_levels(findings);
    if (!contains(parts, "kernels") && !contains(parts, "sweep")) return;
    const Cuda cuda({});
    cuda.must(cuda.cuInit, 0U);
    for (const FoundGpu& target : list_with_cuda(cuda)) {
        findings.say(fmt::format("\nGPU {}: {}", target.gpu.label, target.gpu.name));
        const Device gpu(cuda, *target.ordinal);
        TestMemory memory(gpu);
        if (contains(parts, "sweep")) compare_sweeps(gpu, memory, findings);
        if (!contains(parts, "kernels")) continue;
        test_memory_kernels(gpu, memory, is_small, findings);
        test_sm_kernels(gpu, memory, is_small, findings);
    }
}

int run_program(int count, char** arguments) {
    CLI::App app("Tests gpuenv's kernels on this machine's GPUs, and times them.");
    Strings parts{"levels", "kernels"};
    bool is_json = false;
    bool is_small = false;
    app.add_flag("--json", is_json, "Print the results for a program to read");
    app.add_flag("--small", is_small, "Test the kernels on little work, as under compute-sanitizer");
    app.add_option("PART", parts, "What to run; by default, levels and kernels")
        ->check(CLI::IsMember({"levels", "kernels", "sweep"}));
    try {
        app.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : static_cast<int>(Exit::usage);
    }
    Findings findings(is_json);
    try {
        run_parts(parts, is_small, findings);
    } catch (const StopCheck& stop) {
        findings.note_error(stop.what());
        if (stop.status() == Status::failed) findings.note(Exit::problem);
    } catch (const std::exception& error) {
        findings.note_error(error.what());
    }
    return static_cast<int>(findings.finish());
}

}  // namespace
}  // namespace gpuenv::probe

int main(int count, char** arguments) {
    try {
        return gpuenv::probe::run_program(count, arguments);
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "gpuenv: %s\n", error.what());
        return static_cast<int>(gpuenv::Exit::unchecked);
    }
}
