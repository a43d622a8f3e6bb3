#include <unistd.h>

#include "gpu_test.hpp"
#include "health/check_run.hpp"

namespace gpuenv::probe {
namespace {

constexpr int benchmark_runs = 5;

/// The run whose time is the median. `first` gets the first one's, which may have had to wake the driver.
health::Report median_run(Level level, double& first) {
    GateSettings settings;
    settings.level = level;
    settings.state_dir = "/dev/null";  // No history is read or written.
    std::vector<health::Report> reports;
    Strings notices;
    for (int run = 0; run < benchmark_runs; ++run) {
        reports.push_back(run_planned_checks(health::plan_from(settings, read_environment(environ)), notices));
        if (reports.back().verdict() != Exit::fine) break;
    }
    first = reports.front().seconds;
    if (reports.back().verdict() != Exit::fine) return reports.back();
    std::sort(reports.begin(), reports.end(), [](auto& left, auto& right) { return left.seconds < right.seconds; });
    return reports.at(reports.size() / 2);
}

void print_stages(const health::Report& report) {
    for (const health::Result& result : report.results) {
        fmt::print("  {:9.1f} ms  {:8} {}\n", result.seconds * 1e3, status_name(result.status),
                   report.describe(result));
    }
    for (const health::Gpu& gpu : report.gpus) {
        const health::Result* memory = report.find("memory", gpu.label);
        const health::Result* bandwidth = report.find("memory-bandwidth", gpu.label);
        if (memory->measures.empty() || bandwidth->measures.empty()) continue;
        const double sweep = memory->measures.at("sweep_gb_per_s");
        const double copy = bandwidth->measures.at("copy_gb_per_s");
        fmt::print("{} {}: sweep {:.0f} GB/s, cuMemcpyDtoD {:.0f} GB/s, ratio {:.2f} (H100 target: at least 0.90)\n",
                   gpu.title(), gpu.name, sweep, copy, sweep / copy);
    }
}

}  // namespace

Exit run_benchmark() {
    Exit verdict = Exit::fine;
    for (const auto& [level, target] : {std::pair{Level::passive, 0.3}, std::pair{Level::quick, 2.0}}) {
        double first = 0;
        const health::Report report = median_run(level, first);
        fmt::print("{}: {:.3f} s for {} GPUs, and {:.3f} s the first time (H100 target: at most {} s for one)\n",
                   level_name(level), report.seconds, report.gpus.size(), first, target);
        if (level == Level::quick) print_stages(report);
        verdict = graver(verdict, report.verdict());
    }
    return verdict;
}

}  // namespace gpuenv::probe
