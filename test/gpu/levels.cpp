#include <unistd.h>

#include "gpu_test.hpp"
#include "health/check_run.hpp"
#include "health/report_formats.hpp"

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

void say_stages(const health::Report& report, const Findings& findings) {
    for (const health::Result& result : report.results) {
        findings.say(fmt::format("  {:9.1f} ms  {:8} {}", result.seconds * 1e3, status_name(result.status),
                                 report.describe(result)));
    }
    for (const health::Gpu& gpu : report.gpus) {
        const health::Result* memory = report.find("memory", gpu.label);
        const health::Result* bandwidth = report.find("memory-bandwidth", gpu.label);
        if (memory->measures.empty() || bandwidth->measures.empty()) continue;
        const double sweep = memory->measures.at("sweep_gb_per_s");
        const double copy = bandwidth->measures.at("copy_gb_per_s");
        findings.say(
            fmt::format("{} {}: sweep {:.0f} GB/s, cuMemcpyDtoD {:.0f} GB/s, ratio {:.2f} (H100 target: at least 0.95)",
                        gpu.title(), gpu.name, sweep, copy, sweep / copy));
    }
}

}  // namespace

void run_levels(Findings& findings) {
    for (const auto& [level, target] : {std::pair{Level::passive, 0.3}, std::pair{Level::quick, 1.0}}) {
        double first = 0;
        const health::Report report = median_run(level, first);
        findings.say(
            fmt::format("{}: {:.3f} s for {} GPUs, and {:.3f} s the first time (H100 target: at most {} s for one)",
                        level_name(level), report.seconds, report.gpus.size(), first, target));
        if (level == Level::quick) say_stages(report, findings);
        findings.add("levels", {{"level", level_name(level)},
                                {"seconds", report.seconds},
                                {"first_seconds", first},
                                {"gpus", report.gpus.size()},
                                {"verdict", health::verdict_name(report.verdict())}});
        findings.note(report.verdict());
        for (const health::Result& result : report.with_status(Status::warned)) {
            if (find_check(result.check)->policy.is_on_trial) findings.note(Exit::problem);
        }
    }
}

}  // namespace gpuenv::probe
