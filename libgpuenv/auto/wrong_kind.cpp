#include "auto/wrong_kind.hpp"

#include "auto/kind_fit.hpp"
#include "auto/node_needs.hpp"
#include "config/catalog.hpp"
#include "launch/resubmitting.hpp"
#include "profile/node_gpus.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

/// The types in the GRES of the groups that have any of these nodes.
Strings gpu_types_on(const Strings& nodes, const std::vector<NodeGroup>& groups) {
    Strings types;
    for (const NodeGroup& group : groups) {
        if (except(group.names, nodes).size() == group.names.size()) continue;
        for (const std::string& entry : split(group.gres, ',')) {
            const Strings pieces = words(entry.substr(0, entry.find('(')), ":");
            if (pieces.size() > 2 && pieces[0] == "gpu") push_unique(types, pieces[1]);
        }
    }
    return types;
}

/// Empty unless the job asks for a type of GPU that only the unfit nodes have.
std::string advice_on_gpu_type(const Strings& fit, const Strings& unfit, const std::vector<NodeGroup>& groups,
                               const Environment& job) {
    const auto request =
        SlurmSite(job).ask({"squeue", "--noheader", "--jobs=" + text_of(job, "SLURM_JOB_ID"),
                            "--Format=tres-per-node:200,tres-per-job:200,tres-per-task:200,tres-per-socket:200"});
    const Strings asked = words(request.value_or(""), " \n,:=");
    const Strings good = gpu_types_on(fit, groups);
    for (const std::string& type : except(gpu_types_on(unfit, groups), good)) {
        if (!contains(asked, type)) continue;
        return good.empty() ? fmt::format(", and without the GPU type {}", type)
                            : fmt::format(", and change the GPU type from {} to {}", type, join(good, " or "));
    }
    return "";
}

}  // namespace

bool is_without_gpus(const doctor::JobContext& context) {
    const PartitionRule* rule = rule_for(context.config, context.partition);
    const Environment& job = context.environment;
    // A site without GRES has GPUs that nobody asks for.
    return rule != nullptr && rule->is_by_node && job.contains("SLURMD_NODENAME") && !has_gpus(job) &&
           mentions(lowercase(SlurmSite(job).setting("grestypes")), "gpu");
}

std::string advice_on_nodes(const doctor::JobContext& context, const JobSoftware& software) {
    const PartitionRule* rule = rule_for(context.config, context.partition);
    if (rule == nullptr || !rule->is_by_node || !context.environment.contains("SLURM_JOB_ID")) return "";
    const std::vector<NodeGroup> groups = node_groups(SlurmSite(context.environment), context.partition);
    std::vector<KindFit> kinds = gpu_kinds(context.config, context.partition, groups);
    judge_software(software, context, kinds);
    const Strings fit = nodes_of(kinds, true);
    const Strings unfit = nodes_of(kinds, false);
    const std::string nodes = text_of(context.environment, "SLURM_JOB_NODELIST");
    const KindFit* own = find_first(kinds, [&](const KindFit& one) {
        return !one.misfit.empty() &&
               has_any(one.kind.nodes, [&](const std::string& name) { return hostlist_has(nodes, name); });
    });
    if (own == nullptr || fit.empty()) return "";
    return fmt::format("the job cannot run on {}: {}; {}submit it again with {}{}", describe(own->kind),
                       excerpt(own->misfit, 400), changes_to_fit(fit, context.environment),
                       selecting_option(fit, unfit, groups, {}),
                       advice_on_gpu_type(fit, unfit, groups, context.environment));
}

}  // namespace gpuenv
