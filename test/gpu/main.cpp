// The tests and the benchmark that need a GPU. They use those in CUDA_VISIBLE_DEVICES, which should be idle.
#include "base/error.hpp"
#include "base/message.hpp"
#include "gpu_test.hpp"
#include "probe/inventory.hpp"

int main() {
    using namespace gpuenv;
    using namespace gpuenv::probe;
    Exit verdict = Exit::fine;
    try {
        // First, while this process holds no context that would keep the GPU awake.
        verdict = run_benchmark();
        const Cuda cuda({});
        cuda.must(cuda.cuInit, 0U);
        for (const FoundGpu& target : list_with_cuda(cuda)) {
            fmt::print("\nKernel tests on {} {}\n", target.gpu.title(), target.gpu.name);
            verdict = graver(verdict, run_kernel_tests(Device(cuda, *target.ordinal)));
        }
    } catch (const std::exception& error) {
        tell(fmt::format("the GPU tests did not run: {}", error.what()));
        verdict = graver(verdict, Exit::unchecked);
    }
    return static_cast<int>(verdict);
}
