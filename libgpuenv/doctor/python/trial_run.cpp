#include "doctor/python/trial_run.hpp"

#include <fmt/format.h>

#include "base/install_tree.hpp"
#include "base/subprocess.hpp"

namespace gpuenv::doctor {
namespace {

constexpr Seconds trial_timeout{300};  // A first import from a network file system can take minutes.

/// The script reports after each stage, so its last line tells how far it got before any crash or hang.
Json run_one(const std::string& name, const Inspection& inspection) {
    const Outcome outcome = run({{inspection.installed.python.program, installed_trial_script(), name},
                                 to_entries(inspection.environment),
                                 trial_timeout});
    Json report{
        {"name", name}, {"stage", "import"}, {"gpus", Json::array()}, {"mapped", Json::array()}, {"error", nullptr}};
    for (const std::string& line : split(outcome.output, '\n')) {
        const Json update = Json::parse(line, nullptr, false);
        if (update.is_object()) report.update(update);
    }
    if (report["stage"] != "done" && report["error"].is_null()) {
        const std::size_t tail = outcome.errors.size() - std::min<std::size_t>(outcome.errors.size(), 300);
        report["error"] = fmt::format("Python {}. {}", outcome.describe(), excerpt(outcome.errors.substr(tail), 300));
    }
    return report;
}

}  // namespace

Json run_frameworks(const Inspection& inspection, std::vector<Finding>& findings) {
    Strings names;
    for (const Framework& framework : inspection.installed.frameworks) {
        if (framework.uses_cuda || inspection.installed.main_framework() == nullptr) names.push_back(framework.name);
    }
    if (inspection.installed.python.directory_with("pycuda")) names.emplace_back("pycuda");
    const bool expects_gpu =
        !inspection.target.gpu_name.empty() || !text_of(inspection.environment, "SLURM_GPUS_ON_NODE").empty();
    Json reports = Json::array();
    for (const std::string& name : names) {
        const Json report = run_one(name, inspection);
        if (!report["error"].is_null()) {
            findings.insert(findings.begin(),
                            {"run-failed", Severity::error,
                             fmt::format("{} failed at the stage \"{}\": {}", name, report.value("stage", ""),
                                         excerpt(report.value("error", ""), 600)),
                             "fix the other findings first; if there are none, run `gpuenv check` on this node"});
        } else if (report["gpus"].empty()) {
            findings.insert(expects_gpu ? findings.begin() : findings.end(),
                            {"no-gpu-seen", expects_gpu ? Severity::error : Severity::note,
                             fmt::format("{} imports, but sees no GPU, so nothing was computed", name),
                             expects_gpu ? "run `gpuenv check` here" : "srun --gres=gpu:1 gpuenv doctor --run"});
        }
        reports.push_back(report);
    }
    return reports;
}

}  // namespace gpuenv::doctor
