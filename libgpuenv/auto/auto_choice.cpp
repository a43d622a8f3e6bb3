#include "auto/auto_choice.hpp"

#include "auto/job_software.hpp"
#include "auto/kind_fit.hpp"
#include "auto/wrong_kind.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "config/catalog.hpp"
#include "doctor/profile_fit.hpp"
#include "doctor/target.hpp"
#include "env/active_profile.hpp"
#include "launch/other_node.hpp"
#include "launch/switching.hpp"
#include "profile/python/job_python.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using namespace doctor;

struct Choice {
    std::optional<std::string> profile;  ///< Nothing means none.
    std::string reason;                  ///< A line for the user.
    bool is_default = false;
    bool has_gpu_software = true;
};

/// Lower is better.
auto rank_of(const ProfileFit& fit, const Framework* framework, const std::optional<std::string>& default_name) {
    int distance = 1000;  // A profile without a toolkit comes last.
    if (fit.cuda && framework != nullptr) {
        const int newer_by = framework->cuda_minor_is_known ? fit.cuda->minor - framework->cuda->minor : 0;
        distance = newer_by >= 0 ? newer_by : 100 - newer_by;
    }
    const Version newest_first{fit.cuda ? -fit.cuda->major : 0, fit.cuda ? -fit.cuda->minor : 0};
    const auto warnings =
        std::ranges::count_if(fit.findings, [](auto& finding) { return finding.severity != Severity::note; });
    const bool wastes_nccl = has_any(fit.findings, [](auto& finding) { return finding.id == "site-nccl-unused"; });
    return std::tuple(warnings, distance, wastes_nccl, fit.is_deprecated, fit.name != default_name, newest_first,
                      fit.name);
}

std::string describe_needs(const Framework* framework, const GpuTarget& target) {
    std::string text = framework == nullptr ? "the GPU packages" : framework->title();
    if (framework != nullptr && framework->cuda) text += fmt::format(" (CUDA {})", framework->cuda_text());
    if (!target.archs.empty()) text += " on " + target.archs.front().name();
    if (target.driver) text += fmt::format(" with driver {}", target.driver->major);
    return text;
}

/// `rejected` has the profiles for each reason.
std::string describe_rejected(const std::map<std::string, Strings>& rejected) {
    Strings parts;
    for (const auto& [reason, names] : rejected)
        parts.push_back(fmt::format("{}: {}", join(names, ", "), excerpt(reason, 400)));
    std::ranges::sort(parts);
    return parts.empty() ? "there are none" : join(parts, "; ");
}

Choice default_because(const std::string& reason, const Catalog& catalog) {
    const auto name = catalog.default_name();
    return {name,
            fmt::format("auto chose {}: {}, and {}", name ? quote(*name) : "no profile", reason,
                        name ? "that is the partition's default" : "there is no default here"),
            true};
}

/// The fit on the first of `contexts`, unless the profile is incompatible on another.
ProfileFit try_everywhere(const std::string& name, const std::vector<JobContext>& contexts, const Installed& installed,
                          ElfFiles& files) {
    ProfileFit first = try_profile(name, contexts.front(), installed, files);
    for (std::size_t at = 1; at < contexts.size() && first.incompatibility.empty(); ++at)
        first.incompatibility = try_profile(name, contexts[at], installed, files).incompatibility;
    return first;
}

/// The config on each kind of node that the job has, in the order of its nodes. None if it has only one kind.
std::vector<Config> configs_of_job(const Config& config, const std::string& partition, const Environment& job) {
    const PartitionRule* rule = row_for_partition(config.partitions, partition);
    if (rule == nullptr || rule->nodes.empty()) return {};
    std::vector<const PartitionRule*> seen;
    std::vector<Config> configs;
    for (const Node& node : Node::all_of(expand_hostlist(text_of(job, "SLURM_JOB_NODELIST")), job)) {
        if (!is_row_known(rule->nodes, node)) continue;
        const PartitionRule* own = row_for_node(rule->nodes, node);
        if (contains(seen, own)) continue;
        seen.push_back(own);
        configs.push_back(for_node(config, node));
    }
    return configs.size() > 1 ? configs : std::vector<Config>();
}

Whereabouts whereabouts_of(const ProfileRequest& request, std::size_t kinds, const Environment& job) {
    if (request.kind) return Whereabouts::one_kind;
    const bool is_here = request.partition.empty() || job.contains("SLURMD_NODENAME");
    return is_here && kinds <= 1 ? Whereabouts::this_machine : Whereabouts::any_node;
}

/// Empty unless the script needs something of a profile that its programs do not.
std::string why_not_for_script(const ProfileFit& fit, const Catalog& catalog, const JobSoftware& software,
                               bool needs_tree) {
    if (!software.uses_gpu && !fit.cuda) return "it has no toolkit";
    if (needs_tree && !catalog.resolve(fit.name).modules)
        return "it has no modules, so the job would not get this node's module tree";
    for (const script::NvccCall& call : software.nvcc_calls) {
        std::string refusal = fit.cuda && !call.has_own_toolkit ? why_build_fails(call, *fit.cuda) : "";
        if (!refusal.empty()) return refusal;
    }
    return "";
}

/// Throws if the job is sure to fail.
Choice without_compatible_profile(const std::string& needs, const std::string& reasons, const JobContext& context,
                                  const JobSoftware& software) {
    const Framework* framework = software.installed->main_framework();
    // Unlike a framework, a Python's other packages may be some that the job never imports.
    const bool is_used = framework != nullptr || software.installed->native;
    const bool may_fail = !is_without_gpus(context);
    const std::string advice = is_used && may_fail ? advice_on_nodes(context, software) : "";
    if (software.is_certain && !advice.empty()) fail("{}", advice);
    // A script may still repair it, and a native program may do without a GPU.
    if (may_fail && software.is_certain && framework != nullptr && !software.may_go_without_gpu)
        throw NoneCompatible(fmt::format("no profile is compatible with {} ({})", needs, reasons));
    Choice choice =
        default_because("no profile is compatible with " + needs, Catalog(context.config, context.partition));
    choice.reason =
        fmt::format("warning: {}{}", choice.reason, advice.empty() ? "" : ". If it starts that program, " + advice);
    return choice;
}

/// `contexts` has one for each kind of node that the job has. `needs_tree` is set if the software comes from this
/// node's module tree, which the job has not inherited.
Choice choose_profile(const std::vector<JobContext>& contexts, const JobSoftware& software, bool needs_tree) {
    const JobContext& context = contexts.front();
    const Catalog catalog(context.config, context.partition);
    const JobPython& python = software.python;
    const auto without_gpu_software = [&](const std::string& reason) {
        Choice choice = default_because(
            software.gap.empty()
                ? reason
                : fmt::format("the script cannot be followed {} (`gpuenv doctor` tells why)", software.gap),
            catalog);
        choice.has_gpu_software = false;
        return choice;
    };
    const bool builds_misfit =
        has_any(contexts, [&](auto& one) { return !why_builds_cannot_run(software, one.target).empty(); });
    if (const std::string advice = builds_misfit && !is_without_gpus(context) ? advice_on_nodes(context, software) : "";
        !advice.empty())
        fail("{}", advice);
    if (!software.uses_gpu && !software.uses_nvcc && !software.nvcc_calls.empty())
        return default_because("the script chooses its own nvcc", catalog);
    if (python.program == "none") return without_gpu_software("there is no Python");
    const std::string where = fmt::format("{} ({})", python.origin, python.program.native());
    if (software.is_undecided)
        return default_because("only the job will decide between programs for different releases of CUDA", catalog);
    if (!software.installed || software.installed->python.is_unknown)
        return default_because(where + " is a wrapper that cannot be followed without running it", catalog);
    ElfFiles files;
    const Installed& installed = *software.installed;
    if (!software.uses_gpu && !software.uses_nvcc) return without_gpu_software(where + " has no GPU package");

    const Framework* framework = installed.main_framework();
    std::optional<ProfileFit> best;
    std::map<std::string, Strings> rejected;
    std::string why_default_is_unchecked;
    for (const std::string& name : catalog.allowed()) {
        ProfileFit fit = try_everywhere(name, contexts, installed, files);
        if (fit.incompatibility.empty()) fit.incompatibility = why_not_for_script(fit, catalog, software, needs_tree);
        const auto rank = [&](const ProfileFit& one) { return rank_of(one, framework, catalog.default_name()); };
        if (fit.is_unchecked && name == catalog.default_name()) why_default_is_unchecked = fit.incompatibility;
        if (!fit.incompatibility.empty()) {
            rejected[fit.incompatibility].push_back(name);
        } else if (!best || rank(fit) < rank(*best)) {
            best = std::move(fit);
        }
    }
    const std::string needs =
        software.uses_gpu ? describe_needs(framework, context.target) + ", in " + where : "the script's use of nvcc";
    if (!best && !why_default_is_unchecked.empty())
        return default_because(fmt::format("no profile is known to be compatible ({})", why_default_is_unchecked),
                               catalog);
    if (!best) return without_compatible_profile(needs, describe_rejected(rejected), context, software);
    return {best->name, fmt::format("auto chose \"{}\": {} is compatible with {}", best->name,
                                    best->cuda ? "its CUDA " + best->cuda->release() : "it", needs)};
}

/// The default is as if the job had named no profile: it only fills gaps, and no other kind of node fails for it.
Activation apply_choice(const Choice& choice, const Config& config, ProfileRequest request, const Environment& job) {
    if (!choice.profile) return deactivate(job);
    request.name = *choice.profile;
    request.is_fallback = choice.is_default;
    if (choice.is_default) request.chosen_by = ChosenBy::partition_default;
    try {
        return activate(config, request, job);
    } catch (const Error& error) {
        if (!choice.is_default || request.kind || !job.contains("SLURMD_NODENAME") ||
            !is_other_kind(config, request.partition, job))
            throw;
        return without_first_nodes_default(job, error);
    }
}

}  // namespace

Activation activate_auto(const Config& config, ProfileRequest request, const Environment& job) {
    // A repair keeps the job's choice, unless the script has moved to another Python since.
    request.chosen_by = ChosenBy::automatic;
    const auto had = own_active_profile(job, request.partition);
    const auto keep = [&] { return apply_choice({had->profile, "", is_under_default(job)}, config, request, job); };
    if (had && had->chosen_for == job_python(request.command, job).program) return keep();
    Catalog(config, request.partition).require_whole_rule();
    std::optional<FileMemory> memory(std::in_place);
    const Environment inherited = bare_environment(job);
    // The job's script will find this node's modules, and not those of the login node.
    const bool may_move = job.contains("SLURMD_NODENAME") && job.contains("MODULEPATH") && has_module_profiles(config);
    const auto trees = may_move ? std::make_unique<SiteTrees>(config, inherited) : nullptr;
    const Environment bare = trees ? trees->on_this_node(inherited) : inherited;
    // Several kinds of node must all come to the same choice, so each goes by the config, and none by its own GPU.
    const std::vector<Config> configs =
        request.kind ? std::vector{config} : configs_of_job(config, request.partition, job);
    const auto read_with = [&](const TextMap& node_variables) {
        return job_software(request.command, {config, request.partition, bare, {}, {}, node_variables}, nullptr,
                            whereabouts_of(request, configs.size(), job));
    };
    JobSoftware software = read_with({});
    // A modulefile may build its paths from the variables that name the tree.
    if (trees && !trees->own().empty() && software.has_modules && !software.gap.empty())
        software = read_with(trees->variables_in(trees->own()));
    if (had && had->chosen_for == software.python.program) return keep();
    std::vector<JobContext> contexts;
    contexts.reserve(configs.size());
    for (const Config& one : configs)
        contexts.push_back(
            {one, request.partition, bare, partition_target(one, request.partition), software.script_changes});
    if (contexts.empty())
        contexts.push_back(
            {config, request.partition, bare, local_target(config, request.partition, bare), software.script_changes});
    const bool needs_tree =
        bare != inherited && (software.has_modules || lookup(bare, "PATH") != lookup(inherited, "PATH"));
    Choice choice;
    try {
        choice = choose_profile(contexts, software, needs_tree);
    } catch (const Error&) {
        // The job is already running, and this step may well work.
        if (!had || !software.is_idle) throw;
        memory.reset();
        return keep();
    }
    memory.reset();
    // A step such as `srun hostname` is no reason to take the job's profile away.
    if (had && !had->chosen_for.empty() && !choice.has_gpu_software && !request.command.empty()) return keep();
    if (!software.script_changes.empty()) request.command = {software.python.program};
    Activation activation = apply_choice(choice, config, request, job);
    activation.notices.insert(activation.notices.begin(), {Notice::Kind::about_job, choice.reason});
    return activation;
}

}  // namespace gpuenv
