#include "doctor/auto_choice.hpp"

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "profile/python_env.hpp"

namespace gpuenv::doctor {
namespace {

/// Lower is better.
auto rank_of(const Fit& fit, const Framework& framework, const std::optional<std::string>& default_name) {
    int distance = 1000;  // A profile without a toolkit comes last.
    if (fit.cuda) {
        const int newer_by = framework.cuda_minor_is_known ? fit.cuda->minor - framework.cuda->minor : 0;
        distance = newer_by >= 0 ? newer_by : 100 - newer_by;
    }
    const Version newest_first{0, fit.cuda ? -fit.cuda->minor : 0};
    const auto warnings = std::count_if(fit.findings.begin(), fit.findings.end(),
                                        [](auto& finding) { return finding.severity == Severity::warning; });
    const bool wastes_nccl = has_any(fit.findings, [](auto& finding) { return finding.id == "site-nccl-unused"; });
    return std::tuple(warnings, distance, wastes_nccl, fit.is_deprecated, fit.name != default_name, newest_first,
                      fit.name);
}

std::string describe_needs(const Framework& framework, const GpuTarget& target) {
    std::string text = framework.title();
    if (framework.cuda) text += fmt::format(" (CUDA {})", framework.cuda_text());
    if (!target.archs.empty()) text += " on " + target.archs.front().name();
    if (target.driver) text += fmt::format(" with driver {}", target.driver->major);
    return text;
}

}  // namespace

Choice choose_profile(const Situation& situation) {
    const Catalog catalog(situation.config, situation.partition);
    const auto python = active_python(situation.environment);
    const auto installed =
        python ? std::optional<Installed>(std::in_place, *python, situation.environment) : std::nullopt;
    const Framework* framework = installed ? installed->main_framework() : nullptr;
    if (framework == nullptr) {
        const auto name = catalog.default_name();
        return {name, fmt::format("auto chose {}: the active Python has no CUDA framework to go by, and {}",
                                  name ? quote(*name) : "no profile",
                                  name ? "that is the partition's default" : "there is no default here")};
    }
    ElfFiles files;
    std::optional<Fit> best;
    Strings objections;
    for (const std::string& name : catalog.allowed()) {
        Fit fit = try_profile(name, situation, *installed, files);
        const auto rank = [&](const Fit& one) { return rank_of(one, *framework, catalog.default_name()); };
        if (!fit.objection.empty()) {
            objections.push_back(fmt::format("{}: {}", name, excerpt(fit.objection, 400)));
        } else if (!best || rank(fit) < rank(*best)) {
            best = std::move(fit);
        }
    }
    const std::string needs = describe_needs(*framework, situation.target);
    if (!best)
        fail("no profile fits {} ({}); `gpuenv doctor` shows how to mend the environment", needs,
             objections.empty() ? "there are none" : join(objections, "; "));
    return {best->name, fmt::format("auto chose \"{}\": {} fits {}", best->name,
                                    best->cuda ? "its CUDA " + best->cuda->release() : "it", needs)};
}

}  // namespace gpuenv::doctor
