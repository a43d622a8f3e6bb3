#include "checks/active.hpp"

#include <fmt/format.h>

#include "base/time.hpp"
#include "checks/sm_run.hpp"

namespace gpuenv::probe {
namespace {

std::vector<SmTest> tests_of(std::string_view check, const Device& gpu) {
    std::vector<SmTest> tests(all_sm_tests().begin(), all_sm_tests().end());
    std::erase_if(tests, [&](const SmTest& test) { return test.check != check; });
    const std::string first_unit = tests.at(0).unit;
    std::erase_if(tests, [&](const SmTest& test) { return !gpu.has_kernel(test.kernel); });
    if (tests.empty()) throw StopCheck(Status::skipped, fmt::format("this GPU has no {} tensor cores", first_unit));
    return tests;
}

/// One launch may have been interrupted, so an SM must be slow twice.
void require_even_pace(SmRun& run, const SmAnswers& answers) {
    const std::map<u32, double> first = answers.slow_sms();
    if (first.empty()) return;
    std::set<u32> slow;
    double worst = 0;
    for (const auto& [sm, factor] : run.repeat().slow_sms()) {
        if (!first.contains(sm)) continue;
        slow.insert(sm);
        worst = std::max(worst, factor);
    }
    if (!slow.empty())
        throw StopCheck(Status::warned,
                        fmt::format("{} took {:.1f} times as long as the others", name_sms(slow), worst));
}

}  // namespace

CheckOutcome check_sms(std::string_view check, const Device& gpu, TestMemory& memory, double seconds,
                       const Progress& progress) {
    const std::vector<SmTest> tests = tests_of(check, gpu);
    std::size_t reached = gpu.sm_count();
    double rounds = 0;
    Strings units;
    for (const SmTest& test : tests) {
        try {
            const Stopwatch watch;
            SmRun run(gpu, memory, test);
            const SmAnswers answers = run.calibrate();
            if (test.is_timed) require_even_pace(run, answers);
            for (; watch.elapsed().count() * static_cast<double>(tests.size()) < seconds; progress()) run.repeat();
            reached = std::min(reached, answers.sms_reached());
            rounds += run.rounds();
            units.emplace_back(test.unit);
        } catch (const StopCheck& stop) {
            if (tests.size() == 1) throw;
            throw StopCheck(stop.status(), fmt::format("{}: {}", test.unit, stop.what()), stop.cause());
        }
    }
    const bool all = reached == gpu.sm_count();
    return {all ? Status::passed : Status::warned,
            fmt::format("correct on {}{} of {} SMs{}", all ? "" : "only ", reached, gpu.sm_count(),
                        units.size() > 1 ? ": " + join(units, ", ") : ""),
            {{"sms", static_cast<double>(reached)}, {"rounds", rounds}}};
}

CheckOutcome check_arithmetic_speed(const Device& gpu, TestMemory& memory) {
    const SmTest test = tests_of("sm-speed", gpu).front();
    SmRun run(gpu, memory, test);
    run.calibrate();
    // Each try is the same work, so that the host is not busy with its answer while the GPU is timed.
    const device::Task task = run.task(fresh_seed(), run.rounds());
    const u64 expected = test.expected(task);
    constexpr double operations_per_round = 4;  // Two fused multiply-adds.
    const double operations =
        operations_per_round * task.rounds * static_cast<double>(run.blocks() * device::block_threads);
    const double gflops = best_speed(operations, [&] {
        const Buffer answers = gpu.fresh_results(run.blocks() * sizeof(device::Answer));
        const double seconds = gpu.time([&] { gpu.launch(test.kernel, run.blocks(), 0, answers.address, task); });
        SmAnswers(gpu.read<device::Answer>(answers)).require_right(expected, gpu.sm_count());
        return seconds;
    });
    return {Status::passed, fmt::format("the FP32 test runs at {:.0f} GFLOPS", gflops), {{"gflops", gflops}}};
}

}  // namespace gpuenv::probe
