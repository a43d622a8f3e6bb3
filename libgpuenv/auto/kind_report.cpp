#include "auto/kind_report.hpp"

#include "auto/kind_check.hpp"
#include "auto/node_needs.hpp"
#include "config/config_files.hpp"
#include "doctor/script/script_report.hpp"
#include "launch/activation.hpp"
#include "launch/resubmitting.hpp"
#include "profile/scripts/shell.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using namespace doctor;

bool was_looked_at(const Json& report) {
    return report.contains("program") || report.contains("script");
}

/// A program that the job may not start still cannot run there.
bool speaks_against_kind(const Json& finding) {
    return finding["severity"] == "error" ||
           (finding["severity"] == "warning" && (finding["id"] == "no-gpu-code" || finding["id"] == "driver-too-old"));
}

/// What all kinds have stands once. Any other finding says where it holds.
Json findings_of_all(const std::vector<KindFit>& kinds, const std::vector<FullReport>& reports) {
    std::vector<Json> findings;
    for (const FullReport& report : reports) {
        for (Json finding : report.json["findings"]) {
            Strings places;
            for (std::size_t at = 0; at < reports.size(); ++at) {
                if (contains(reports[at].json["findings"], finding)) places.push_back(describe(kinds[at].kind));
            }
            if (places.size() < kinds.size())
                finding["message"] = fmt::format("on {}: {}", join(places, ", "), finding.value("message", ""));
            push_unique(findings, finding);
        }
    }
    std::ranges::stable_sort(findings, {}, [](const Json& one) {
        return one["severity"] == "error" ? 0 : one["severity"] == "warning" ? 1 : 2;
    });
    return findings;
}

/// Where some kinds work, going there is the fix, and changing the software is not.
void fix_by_placing(FullReport& report, const std::string& fix) {
    for (Json& finding : report.json["findings"]) {
        if (speaks_against_kind(finding)) finding["fix"] = fix;
    }
}

FullReport report_by_kind(const DoctorRequest& request, std::vector<KindFit> kinds, const SiteTrees& trees,
                          const std::vector<NodeGroup>& groups, const script::BatchOptions& options) {
    std::vector<FullReport> reports;
    Strings refusals;
    reports.reserve(kinds.size());
    for (const KindFit& fit : kinds) reports.push_back(report_on_kind(request, fit, trees, options, refusals));
    // A warning counts only if no kind has worse.
    const bool some_fail = has_any(reports, [](const FullReport& one) { return one.status == Exit::problem; });
    for (std::size_t at = 0; at < kinds.size(); ++at) {
        const Json* reason = find_first(reports[at].json["findings"], [&](const Json& one) {
            return some_fail ? one["severity"] == "error" : speaks_against_kind(one);
        });
        if (reason != nullptr) kinds[at].misfit = (*reason)["message"];
    }
    // It is then the request that is wrong, such as a path or a profile's name.
    if (refusals.size() == kinds.size()) refuse("{}", refusals.front());
    const Strings fit = nodes_of(kinds, true);
    const Strings unfit = nodes_of(kinds, false);
    const bool some_work =
        has_any(reports, [](const FullReport& one) { return one.status != Exit::problem && was_looked_at(one.json); });
    const std::string option =
        !some_work || fit.empty() || unfit.empty() ? "" : selecting_option(fit, unfit, groups, options);
    const std::string changes =
        changes_to_fit(fit, expand_hostlist(options.value("nodelist").value_or("")), number_of(options, "nodes"));
    for (std::size_t at = 0; at < kinds.size() && !option.empty(); ++at) {
        if (!kinds[at].misfit.empty())
            fix_by_placing(reports[at], fmt::format("{}submit the job with {}", changes, option));
    }

    const auto gravity = [](const FullReport& one) {
        return one.status == Exit::problem ? 2 : one.status == Exit::fine ? 0 : 1;
    };
    const FullReport& worst = *std::ranges::max_element(reports, {}, gravity);
    FullReport all{std::ranges::min_element(reports, {}, gravity)->json, worst.status};
    all.json.update({{"verdict", worst.json["verdict"]},
                     {"findings", findings_of_all(kinds, reports)},
                     {"option", or_null(option)}});
    for (std::size_t at = 0; at < kinds.size(); ++at) {
        Json row{{"partition", kinds[at].partition},
                 {"kind", kinds[at].kind.title},
                 {"nodes", as_hostlist(kinds[at].kind.nodes)}};
        row.update(reports[at].json);
        all.json["kinds"].push_back(row);
    }
    return all;
}

std::optional<Config> readable_config(const Path& file) try { return load_config(file); } catch (const ConfigError&) {
    return std::nullopt;
}

/// Nothing if all of the job's nodes have the partition's rule, unless `trees_count` and the site has several trees.
std::optional<FullReport> report_if_kinds_differ(const DoctorRequest& request, const Config& config, bool trees_count) {
    const auto [partitions, options] = script::submission_of(request);
    const SlurmSite slurm(request.environment);
    std::vector<NodeGroup> all_groups;
    std::vector<KindFit> kinds;
    for (const std::string& partition : partitions) {
        const std::vector<NodeGroup> known = node_groups(slurm, partition);
        const std::vector<NodeGroup> groups = nodes_for_job(known, options);
        if (groups.empty() && !known.empty()) continue;
        std::ranges::move(gpu_kinds(config, partition, groups), std::back_inserter(kinds));
        all_groups.insert(all_groups.end(), groups.begin(), groups.end());
    }
    const bool is_by_node = has_any(kinds, [](const KindFit& fit) { return fit.kind.rule.is_by_node; });
    if (kinds.empty() || !(is_by_node || trees_count)) return std::nullopt;
    const SiteTrees trees(config, bare_environment(request.environment));
    if (!is_by_node && trees.others().empty()) return std::nullopt;
    return report_by_kind(request, split_by_tree(kinds, all_groups, trees), trees, all_groups, options);
}

}  // namespace

FullReport report_on_job(const DoctorRequest& request) {
    const auto config = request.archs || request.driver ? std::nullopt : readable_config(request.config_file);
    if (!config) return script::report_on_path(request);
    if (has_any(config->partitions, [](const PartitionRule& rule) { return !rule.nodes.empty(); })) {
        if (auto report = report_if_kinds_differ(request, *config, false)) return *report;
    }
    // Without rules by node, the trees are looked for only once a module is missing.
    const auto by_tree = [&] { return request.run ? std::nullopt : report_if_kinds_differ(request, *config, true); };
    try {
        const FullReport report = script::report_on_path(request);
        return lacks_modules(report) ? by_tree().value_or(report) : report;
    } catch (const ScriptFailed&) {
        if (auto report = by_tree()) return *report;
        throw;
    }
}

}  // namespace gpuenv
