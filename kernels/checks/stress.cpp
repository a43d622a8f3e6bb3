#include "checks/stress.hpp"

#include <fmt/format.h>

#include "base/time.hpp"
#include "checks/compute.hpp"
#include "checks/memory.hpp"

namespace gpuenv::probe {
namespace {

/// Long kernels with full SMs, so that the GPU does not rest between launches.
constexpr u32 stress_effort = 32;
constexpr u32 stress_blocks_per_sm = 8;

std::vector<KnownAnswer> heavy_work(const Device& gpu) {
    std::vector<KnownAnswer> work;
    for (const Unit unit : {Unit::integer, Unit::fp32, Unit::fp64, Unit::shared, Unit::tensor, Unit::bf16}) {
        try {
            work.emplace_back(gpu, unit, stress_effort);
        } catch (const StopCheck& stop) {
            if (stop.status() != Status::skipped || stop.cause() != Cause::other) throw;
        }
    }
    return work;
}

}  // namespace

CheckOutcome check_stress(const Device& gpu, double seconds, const Progress& progress) {
    const Stopwatch watch;
    const auto elapsed = [&] { return watch.elapsed().count(); };
    const std::vector<KnownAnswer> work = heavy_work(gpu);
    const Sweep sweep(gpu);
    int rounds = 0;
    for (double next_report = 0; rounds == 0 || elapsed() < seconds; ++rounds) {
        const double before = elapsed();
        sweep.run(fresh_seed());
        const double until = 2 * elapsed() - before;  // As long on arithmetic as on memory.
        do {
            for (const KnownAnswer& piece : work) {
                CheckOutcome outcome = piece.run(stress_blocks_per_sm);
                if (outcome.status != Status::passed) return outcome;
                progress();
            }
        } while (elapsed() < until);
        if (elapsed() >= next_report) {
            progress(fmt::format("{:.0f} of {:g} s, and no error so far", elapsed(), seconds));
            next_report = elapsed() + std::max(seconds / 10, 1.0);
        }
    }
    return {Status::passed,
            fmt::format("no error in {} rounds of memory patterns and arithmetic over {:.0f} s", rounds, elapsed()),
            {{"rounds", rounds}}};
}

}  // namespace gpuenv::probe
