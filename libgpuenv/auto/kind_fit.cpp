#include "auto/kind_fit.hpp"

#include "config/catalog.hpp"
#include "config/listing.hpp"
#include "doctor/diagnoses.hpp"
#include "launch/activation.hpp"
#include "profile/modules/modules.hpp"
#include "profile/node_gpus.hpp"
#include "profile/scripts/read_only.hpp"
#include "profile/scripts/shell.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

using namespace doctor;

/// Loading each profile's modules would take too long, so one with modules is taken to suit.
bool may_have_profile(const Config& config, const PartitionRule& rule, const Framework& framework,
                      const Environment& environment) {
    const Catalog catalog(config, &rule);
    return !framework.cuda || !rule.problem.empty() || has_any(catalog.allowed(), [&](const std::string& name) {
        const Profile profile = catalog.resolve(name);
        const auto toolkit = profile.cuda ? find_toolkit(profile.cuda->path) : std::nullopt;
        const auto version =
            toolkit ? FileMemory::recall(toolkit->root, [&] { return toolkit_version(*toolkit, environment); })
                    : std::nullopt;
        return !version || (version->major == framework.cuda->major && !has_any(rule.archs, [&](const GpuArch& arch) {
                                return toolkits_needed(arch, *version).has_value();
                            }));
    });
}

void judge_program(const GpuProgram& program, const JobContext& context, std::vector<KindFit>& kinds) {
    const Installed& installed = *program.installed;
    ElfFiles files;
    Inspection inspection(installed, program.environment, {}, files);
    for (KindFit& fit : kinds) {
        if (!fit.misfit.empty()) continue;
        inspection.target = {fit.kind.rule.archs, fit.kind.rule.driver, "", true};
        Findings findings;
        for (const auto diagnosis : {driver_too_old, installed.native ? native_gpu_code : no_gpu_code})
            diagnosis(inspection, findings);
        const std::vector<Finding> all = findings.all();
        const Finding* error = find_first(all, [](const Finding& one) { return one.severity == Severity::error; });
        const Framework* framework = installed.main_framework();
        if (error != nullptr) {
            fit.misfit = error->message;
        } else if (framework != nullptr &&
                   !may_have_profile(context.config, fit.kind.rule, *framework, context.environment)) {
            fit.misfit = fmt::format("no profile there is compatible with {} (CUDA {})", framework->title(),
                                     framework->cuda_text());
        }
    }
}

/// What a profile comes to in one module tree.
struct ProfileTrial {
    std::optional<Toolkit> toolkit{};
    Environment environment{};
    bool lacks_modules = false;
};

ProfileTrial try_profile(const Profile& profile, const Config& there, const KindFit& fit, const SiteTrees* trees,
                         const Environment& environment) try {
    const auto apply = [&](const Environment& job) {
        return environment_under(there, {profile.name, fit.partition}, job);
    };
    try {
        const Environment under =
            trees == nullptr ? apply(environment) : trees->applied_in(fit.tree, environment, apply);
        const std::string root = read_active_profile(under).value_or(ActiveProfile()).toolkit;
        return {root.empty() ? std::nullopt : find_toolkit(root), under};
    } catch (const ScriptFailed&) {
        if (trees == nullptr || !profile.modules) return {};
    }
    // Whichever tree the nodes have, a module of that name is the same release.
    const auto loaded = trees->load_elsewhere(fit.tree, *profile.modules);
    if (loaded.empty())
        return {.lacks_modules = !fit.tree.empty() && !trees->may_load_on_nodes(fit.tree, *profile.modules)};
    const SiteTrees::Loaded& first = loaded.front();
    return {profile.cuda ? std::nullopt : toolkit_from_modules(first.modules, first.before, first.after), first.after};
} catch (const Error&) {
    return {};  // Its software may be only on the nodes.
}

}  // namespace

std::vector<KindFit> gpu_kinds(const Config& config, const std::string& partition,
                               const std::vector<NodeGroup>& groups) {
    std::vector<KindFit> kinds;
    for (NodeKind& kind : kinds_in(config, partition, groups)) {
        if (kind.has_gpus) kinds.push_back({partition, std::move(kind)});
    }
    return kinds;
}

std::vector<KindFit> split_by_tree(const std::vector<KindFit>& kinds, const std::vector<NodeGroup>& groups,
                                   const SiteTrees& trees) {
    std::vector<KindFit> parts;
    for (const KindFit& fit : kinds) {
        for (const auto& [tree, nodes] : trees.sort_nodes(fit.kind.nodes, groups)) {
            KindFit& part = parts.emplace_back(fit);
            part.kind.nodes = nodes;
            part.tree = tree;
        }
    }
    return parts;
}

void judge_command(const Strings& command, const script::BatchOptions& options, const JobContext& context,
                   const std::vector<NodeGroup>& groups, std::vector<KindFit>& kinds) {
    const JobSoftware software = job_software(command, context, &options);
    const bool may_load = software.has_modules || !software.gap.empty();
    if (!(may_load || context.environment.contains("LOADEDMODULES")) || !has_module_profiles(context.config))
        return judge_software(software, context, kinds);
    const SiteTrees trees(context.config, context.environment);
    if (trees.others().empty() || !(may_load || trees.has_chosen_modules(context.environment)))
        return judge_software(software, context, kinds);

    kinds = split_by_tree(kinds, groups, trees);
    Strings names = trees.others();
    names.insert(names.begin(), trees.own());
    struct Verdict {
        bool is_followed;
        std::vector<KindFit> kinds;
    };
    std::map<std::string, Verdict> in_tree;
    const auto verdict_in = [&](const std::string& tree) -> const Verdict& {
        if (in_tree.contains(tree)) return in_tree.at(tree);
        const Environment environment = trees.with_modules_from(tree, context.environment);
        const JobContext there{context.config, context.partition, environment, {}, {}, trees.variables_in(tree)};
        const JobSoftware found =
            tree == trees.own() && software.gap.empty() ? software : job_software(command, there, &options);
        Verdict verdict{found.gap.empty(), kinds};
        judge_software(found, there, verdict.kinds);
        return in_tree[tree] = verdict;
    };
    std::vector<KindFit> judged = kinds;
    for (std::size_t at = 0; at < kinds.size(); ++at) {
        const std::string& tree = kinds[at].tree;
        if (trees.knows(tree)) judged[at].misfit = verdict_in(tree).kinds[at].misfit;
        if (trees.knows(tree) && (verdict_in(tree).is_followed || !judged[at].misfit.empty())) continue;
        // The kind's tree is not known, or lacks a module. It is unfit if it is so with each tree that has them all.
        Strings misfits;
        for (const std::string& name : names) {
            const Verdict& verdict = verdict_in(name);
            if (verdict.is_followed || !verdict.kinds[at].misfit.empty()) misfits.push_back(verdict.kinds[at].misfit);
        }
        if (!misfits.empty() && !contains(misfits, "")) judged[at].misfit = misfits.front();
    }
    kinds = judged;
}

std::string why_builds_cannot_run(const JobSoftware& software, const GpuTarget& target) {
    for (const script::NvccCall& call : software.nvcc_calls) {
        const std::string misfit = why_build_cannot_run(call, call.has_own_toolkit ? call.cuda : std::nullopt, target);
        if (!misfit.empty()) return fmt::format("in the script's line {}, {}", call.place.line, misfit);
    }
    return "";
}

void judge_software(const JobSoftware& software, const JobContext& context, std::vector<KindFit>& kinds) {
    for (const GpuProgram& program : software.gpu_programs) judge_program(program, context, kinds);
    for (KindFit& fit : kinds) {
        if (fit.misfit.empty())
            fit.misfit = why_builds_cannot_run(software, {fit.kind.rule.archs, fit.kind.rule.driver, ""});
    }
    std::vector<std::vector<KindFit>> by_program(software.likely_programs.size(), kinds);
    for (std::size_t at = 0; at < by_program.size(); ++at)
        judge_program(software.likely_programs[at], context, by_program[at]);
    for (std::size_t at = 0; at < kinds.size() && !by_program.empty(); ++at) {
        if (!has_any(by_program, [&](const auto& judged) { return judged[at].misfit.empty(); }))
            kinds[at].misfit = by_program.front()[at].misfit;
    }
}

void judge_permission(const std::string& name, const Config& config, std::vector<KindFit>& kinds) {
    for (KindFit& fit : kinds) {
        try {
            select_profile(for_kind(config, fit.partition, fit.kind.number), name, fit.partition);
        } catch (const Error& error) {
            fit.misfit = fmt::format("profile {} is not available there", quote(name));
            fit.refusal = error.what();
        }
    }
}

void judge_profile(const std::string& name, const Config& config, const Environment& environment,
                   const std::vector<NodeGroup>& groups, std::vector<KindFit>& kinds) {
    const ReadOnly read_only(config);
    const auto profile_on = [&](const KindFit& fit) { return Catalog(config, &fit.kind.rule).resolve(name); };
    const KindFit* with_modules =
        find_first(kinds, [&](const KindFit& fit) { return fit.misfit.empty() && profile_on(fit).modules; });
    std::optional<SiteTrees> trees;
    if (with_modules != nullptr)
        kinds = split_by_tree(kinds, groups, trees.emplace(config, environment, profile_on(*with_modules).modules));

    std::map<std::string, ProfileTrial> trials;  // Most kinds have the same profile, and its modules are slow.
    for (KindFit& fit : kinds) {
        if (!fit.misfit.empty()) continue;
        const Profile profile = profile_on(fit);
        const std::string key = fit.tree + json_text(settings_json(settings_of(profile)));
        if (!trials.contains(key))
            trials[key] = try_profile(profile, for_kind(config, fit.partition, fit.kind.number), fit,
                                      trees ? &*trees : nullptr, environment);
        const ProfileTrial& trial = trials.at(key);
        if (trial.lacks_modules)
            fit.misfit = fmt::format("the modules of profile {} do not load from the tree {}", quote(name), fit.tree);
        if (trial.toolkit)
            fit.misfit = why_toolkit_cannot_serve(*trial.toolkit, &fit.kind.rule, trial.environment).value_or("");
    }
}

Strings nodes_of(const std::vector<KindFit>& kinds, bool that_fit) {
    Strings nodes;
    for (const KindFit& fit : kinds) {
        if (fit.misfit.empty() == that_fit) nodes.insert(nodes.end(), fit.kind.nodes.begin(), fit.kind.nodes.end());
    }
    return nodes;
}

}  // namespace gpuenv
