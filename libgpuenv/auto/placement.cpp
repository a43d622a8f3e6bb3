#include "auto/placement.hpp"

#include "auto/kind_fit.hpp"
#include "auto/narrowing.hpp"
#include "auto/node_needs.hpp"
#include "base/file_work.hpp"
#include "config/catalog.hpp"
#include "config/listed_kinds.hpp"
#include "doctor/script/reading.hpp"
#include "launch/activation.hpp"

namespace gpuenv {
namespace {

/// The rest of the two seconds is for starting gpuenv and reading the config.
constexpr Seconds time_to_judge{1.8};

/// The job that submits this one may run on any kind of node.
Environment without_enclosing_job(const Environment& environment) {
    Environment bare = bare_environment(environment);
    std::erase_if(bare, [](const auto& variable) {
        return variable.first.starts_with("SLURM") && !variable.first.starts_with("SLURM_CONF");
    });
    return bare;
}

/// Which nodes these leave is known only to Slurm.
bool has_opaque_options(const script::BatchOptions& options) {
    const auto has = [&](const char* name, char mark) { return contains(options.value(name).value_or(""), mark); };
    return options.value("reservation") || options.value("batch") || options.value("nodefile") ||
           has("nodelist", '/') || has("exclude", '/') || has("constraint", '*');
}

std::string describe_misfits(const std::vector<KindFit>& kinds) {
    Strings places;
    for (const KindFit& fit : kinds) {
        if (!fit.misfit.empty()) push_unique(places, describe(fit.kind));
    }
    const KindFit* first = find_first(kinds, [](const KindFit& fit) { return !fit.misfit.empty(); });
    const bool differ =
        has_any(kinds, [&](const KindFit& fit) { return !fit.misfit.empty() && fit.misfit != first->misfit; });
    const std::string where = differ ? fmt::format("on {}, ", excerpt(as_hostlist(first->kind.nodes), 60)) : "";
    return fmt::format("{}: {}{}", excerpt(join(places, ", "), 300), where, excerpt(first->misfit, 300));
}

Placement narrowed(const JobToPlace& job, const std::vector<KindFit>& kinds, const NodesByPartition& nodes,
                   const SlurmSite& slurm) {
    if (nodes_of(kinds, false).empty()) return {};
    const auto [kept, excluded, remark] = narrow(job, kinds, nodes, slurm);
    const std::string why = describe_misfits(kinds) + (remark.empty() ? "" : ". " + remark);
    if (kept.empty()) return {"warning: the job is submitted as it is, but it may fail on " + why};
    return {"the job is kept off " + why, kept == job.partitions ? "" : join(kept, ","),
            excluded.empty() ? "" : exclusion(excluded, job.options)};
}

bool is_forbidden_everywhere(const JobToPlace& job, const std::vector<KindFit>& kinds, const NodesByPartition& nodes) {
    std::size_t count = 0;
    for (const auto& partition : nodes) {
        if (partition.second.empty()) return false;
        count += names_in(nodes_for_job(partition.second, job.options)).size();
    }
    return !has_any(kinds, [](const KindFit& fit) { return fit.refusal.empty(); }) &&
           nodes_of(kinds, false).size() == count;
}

bool asks_for_gpus(const JobToPlace& job) {
    return has_any(job.options.options, script::asks_for_gpus);
}

/// It asks only the config, so that most jobs cost nothing.
bool may_have_unfit_nodes(const JobToPlace& job, const Config& config) {
    if (is_auto(job.profile) && !(job.command && asks_for_gpus(job))) return false;
    return has_any(job.partitions, [&](const std::string& partition) {
        const PartitionRule* rule = rule_for(config, partition);
        if (rule == nullptr) return false;
        if (asks_for_gpus(job)) return !rule->nodes.empty() || !rule->archs.empty() || rule->driver.has_value();
        return has_any(rule_on_each_kind(*rule), [&](auto& kind) { return !rule_offers(config, kind, job.profile); });
    });
}

Placement judge_and_place(const JobToPlace& job, const Config& config) {
    const FileMemory files;
    const SlurmSite slurm(job.environment);
    NodesByPartition nodes;
    std::vector<NodeGroup> groups;
    std::vector<KindFit> kinds;
    for (const std::string& partition : job.partitions) {
        nodes[partition] = node_groups(slurm, partition);
        if (contains(job.with_own_rules, partition)) continue;
        const std::vector<NodeGroup> own = nodes_for_job(nodes.at(partition), job.options);
        if (own.empty()) continue;
        groups.insert(groups.end(), own.begin(), own.end());
        for (NodeKind& kind : kinds_in(config, partition, own)) {
            // With --exclusive, a job asks for GPUs and may still get a node without one.
            const bool forbids = !is_auto(job.profile) && !rule_offers(config, kind.rule, job.profile);
            if (kind.has_gpus || forbids || !asks_for_gpus(job)) kinds.push_back({partition, std::move(kind)});
        }
    }
    if (kinds.empty()) return {};
    const Environment bare = without_enclosing_job(job.environment);
    if (is_auto(job.profile)) {
        const doctor::JobContext context{config, kinds.front().partition, bare, {}};
        Strings command = *job.command;
        // Read as a batch script, it would be a copy in Slurm's own directory.
        if (!job.is_batch && !command.empty() && script::is_job_script(command.front()))
            command.insert(command.begin(), "env");
        judge_command(command, job.options, context, groups, kinds);
    } else {
        judge_permission(job.profile, config, kinds);
        if (asks_for_gpus(job)) judge_profile(job.profile, config, bare, groups, kinds);
    }
    if (is_forbidden_everywhere(job, kinds, nodes)) {
        for (KindFit& fit : kinds) fit.misfit = fit.refusal;  // Only now does the user need its advice.
        return {.message = "the job can get only " + describe_misfits(kinds), .is_refused = true};
    }
    return narrowed(job, kinds, nodes, slurm);
}

}  // namespace

Placement place_job(const JobToPlace& job, const Config& config) try {
    if (has_opaque_options(job.options) || !may_have_unfit_nodes(job, config)) return {};
    const Strings found = FileWork([&] {
                              const Placement placement = judge_and_place(job, config);
                              return Strings{placement.message, placement.partitions, placement.exclude,
                                             placement.is_refused ? "refused" : ""};
                          }).result(time_to_judge);
    return {found.at(0), found.at(1), found.at(2), !found.at(3).empty()};
} catch (const FileHangs&) {
    return {
        "warning: the job was not judged within 2 seconds, so it may land on any kind of node; to choose, use "
        "--constraint or --exclude"};
} catch (const std::exception&) {
    return {};
}

}  // namespace gpuenv
