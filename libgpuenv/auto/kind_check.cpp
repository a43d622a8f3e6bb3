#include "auto/kind_check.hpp"

#include "auto/node_needs.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/script/script_report.hpp"
#include "launch/activation.hpp"
#include "launch/frozen_project.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv {
namespace {

using namespace doctor;

/// A check that stops early has not come to the GPU.
FullReport with_gpu_of(const PartitionRule& rule, FullReport report) {
    if (report.json.contains("driver")) return report;
    report.json["driver"] = rule.driver ? Json(rule.driver->release()) : Json();
    Json& archs = report.json["gpu"]["architectures"] = Json::array();
    for (const GpuArch& arch : rule.archs) archs.push_back(arch.name());
    return report;
}

FullReport report_without_check(const Finding& finding, const DoctorRequest& request) {
    const Json nothing{{"python", nullptr}, {"package_directories", Json::array()}, {"frameworks", Json::array()}};
    return make_report(nothing, {finding}, false, request);
}

/// `name` is the profile that the job names, if any.
bool may_work_there(const Value& name, const DoctorRequest& request, const KindFit& fit) try {
    Config site = for_kind(load_config(request.config_file), fit.partition, fit.kind.number);
    const std::string wanted =
        name && !is_auto(*name) ? *name : Catalog(site, fit.partition).default_name().value_or("");
    const TakenName taken = take_name(wanted, Reader::command, request.environment, [&] { return site; });
    const Config config = with_frozen_project(site, taken.name, patched(request.environment, taken.patch));
    // The profile may have an init script of its own.
    const auto modules = select_profile(config, taken.name, fit.partition).modules;
    return modules &&
           SiteTrees(site, bare_environment(request.environment), modules).may_load_on_nodes(fit.tree, *modules);
} catch (const Error&) {
    return true;
}

Finding not_seen(const std::string& message, const KindFit& fit) {
    const std::string node = excerpt(fit.kind.nodes.empty() ? "those nodes" : fit.kind.nodes.front(), 60);
    return {"not-followed", Severity::note, message, "run `gpuenv doctor` in a job on " + node};
}

/// `report` with `note` in the place of its errors about modules. It can no longer pass.
FullReport in_doubt(FullReport report, const Finding& note, const DoctorRequest& request) {
    Json findings = Json::array();
    report.status = Exit::unchecked;
    for (const Json& finding : report.json["findings"]) {
        if (finding["id"] == "module-error") continue;
        if (finding["severity"] == "error") report.status = Exit::problem;
        findings.push_back(finding);
    }
    const FullReport noted = report_without_check(note, request);
    findings.insert(findings.end(), noted.json["findings"].begin(), noted.json["findings"].end());
    report.json["findings"] = findings;
    if (report.status == Exit::unchecked) report.json["verdict"] = noted.json["verdict"];
    return report;
}

struct TreeCheck {
    FullReport report;
    std::string failure{};  ///< Set if the profile's scripts have failed.
};

TreeCheck check_in_tree(DoctorRequest request, const std::string& tree, const SiteTrees& trees) try {
    request.node_variables = trees.variables_in(tree);
    // A program that is built for another CPU may not run here.
    if (!request.run) request.in_tree = std::bind_front(&SiteTrees::applied_in, &trees, tree);
    return {script::report_on_path(request)};
} catch (const ScriptFailed& error) {
    const char* fix =
        "correct the profile; if the nodes mount other modules than this machine, run `gpuenv doctor` in a job";
    const std::string message =
        (contains(trees.others(), tree) ? "in the module tree " + tree + ", " : "") + error.what();
    return {report_without_check({"profile-failed", Severity::error, message, fix}, request), message};
}

/// `module reset` and `module restore` go back to this machine's tree.
bool may_leave_tree(const DoctorRequest& request) {
    const Strings said = words(request.path ? read_if_possible(*request.path) : "", ";&|");
    return request.run || contains(said, "reset") || contains(said, "restore");
}

FullReport check_kind(DoctorRequest request, const KindFit& fit, const SiteTrees& trees,
                      const script::BatchOptions& options) {
    const Value name = request.profile ? request.profile : options.value("gpuenv");
    if (name && !is_none(*name) && !request.run && !has_active_profile(request.environment))
        request.environment = trees.with_modules_from(fit.tree, request.environment);
    const TreeCheck own = check_in_tree(request, fit.tree, trees);
    if (!lacks_modules(own.report)) return own.report;
    for (const std::string& tree : fit.tree.empty() && !request.run ? trees.others() : Strings()) {
        const FullReport other = check_in_tree(request, tree, trees).report;
        const std::string doubt =
            fmt::format("the job needs the module tree {}, and no feature tells whether these nodes have it", tree);
        if (!lacks_modules(other)) return in_doubt(other, not_seen(doubt, fit), request);
    }
    if (own.failure.empty()) {
        const Json* error =
            find_first(own.report.json["findings"], [](auto& one) { return one["id"] == "module-error"; });
        // Without a named profile, the job can still load from the tree that it inherits.
        const auto is_inherited = [&] {
            return (!name || is_none(*name)) && !lacks_modules(check_in_tree(request, trees.own(), trees).report);
        };
        const bool may_have_it = trees.may_hide_modules() ||
                                 (contains(trees.others(), fit.tree) && (may_leave_tree(request) || is_inherited()));
        if (error == nullptr || !may_have_it) return own.report;
        return in_doubt(own.report, not_seen(error->value("message", "") + "; these nodes may have it", fit), request);
    }
    if (!may_work_there(name, request, fit)) return own.report;
    // The job's own software can still show that it suits these nodes.
    const Finding note = not_seen("the profile cannot be tried on this machine: " + own.failure, fit);
    request.profile = no_profile;
    try {
        const FullReport bare = request.run ? own.report : check_in_tree(request, fit.tree, trees).report;
        if (bare.status != Exit::problem) return in_doubt(bare, note, request);
    } catch (const Error&) {
        return report_without_check(note, request);  // The software comes with the profile.
    }
    return report_without_check(note, request);
}

}  // namespace

bool lacks_modules(const FullReport& report) {
    return has_any(report.json["findings"], [](const Json& one) {
        return one["severity"] == "error" && (one["id"] == "module-error" || one["id"] == "profile-failed");
    });
}

FullReport report_on_kind(DoctorRequest request, const KindFit& fit, const SiteTrees& trees,
                          const script::BatchOptions& options, Strings& refusals) {
    request.partition = fit.partition;
    request.kind = fit.kind.number;
    request.show_progress("checking " + describe(fit.kind));
    try {
        return with_gpu_of(fit.kind.rule, check_kind(request, fit, trees, options));
    } catch (const Error& error) {
        refusals.emplace_back(error.what());
        return with_gpu_of(fit.kind.rule,
                           report_without_check({"profile-failed", Severity::error, error.what(), ""}, request));
    }
}

}  // namespace gpuenv
