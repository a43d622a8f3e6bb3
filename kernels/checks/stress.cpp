#include <fmt/format.h>

#include "base/time.hpp"
#include "checks/active.hpp"
#include "checks/checks.hpp"
#include "checks/sm_run.hpp"

namespace gpuenv::probe {
namespace {

/// `stress` can drain a node, so it takes no kernel that is on trial.
std::vector<SmRun> heavy_work(const Device& gpu, TestMemory& memory) {
    std::vector<SmRun> work;
    for (SmTest test : all_sm_tests()) {
        if (find_check(test.check)->policy.is_on_trial || !gpu.has_kernel(test.kernel)) continue;
        test.blocks_per_sm = 8;  // Full SMs.
        work.emplace_back(gpu, memory, test).calibrate();
    }
    return work;
}

}  // namespace

CheckOutcome check_stress(const Device& gpu, TestMemory& memory, double seconds, const Progress& progress) {
    const Stopwatch watch;
    const auto elapsed = [&] { return watch.elapsed().count(); };
    std::vector<SmRun> work = heavy_work(gpu, memory);
    int rounds = 0;
    for (double next_report = 0; rounds == 0 || elapsed() < seconds; ++rounds) {
        const double before = elapsed();
        run_sweep(gpu, memory.all());
        const double until = 2 * elapsed() - before;  // As long on arithmetic as on memory.
        do {
            for (SmRun& piece : work) {
                piece.repeat();
                progress();
            }
        } while (elapsed() < until);
        if (elapsed() >= next_report) {
            progress(fmt::format("{:.0f} of {:.0f} s, and no error so far", elapsed(), seconds));
            next_report = elapsed() + std::max(seconds / 10, 1.0);
        }
    }
    return {Status::passed,
            fmt::format("no error in {} rounds of memory patterns and arithmetic over {:.0f} s", rounds, elapsed()),
            {{"rounds", rounds}}};
}

}  // namespace gpuenv::probe
