#include "config/node_rules.hpp"

#include "config/catalog.hpp"
#include "config/layers.hpp"

namespace gpuenv {
namespace {

void choose(PartitionRule& rule, PartitionRule chosen) {
    rule.chosen = std::make_shared<const PartitionRule>(std::move(chosen));
}

/// A job must not fail for a default that it never asked for, so the first node's holds here whatever this node allows.
void take_default(PartitionRule& own, const PartitionRule& first) {
    own.default_profile = first.default_profile;
    if (!has_default(first)) return;
    keep_first_problem(own.problem, first.problem);
    if (own.allow) own.allow->push_back(*first.default_profile);
}

/// A heterogeneous job has a variable for each component.
std::vector<const PartitionRule*> rules_of_job(const Config& config, const Environment& job) {
    std::vector<const PartitionRule*> rules;
    for (const auto& [name, value] : job) {
        if (!name.starts_with("SLURM_JOB_PARTITION")) continue;
        for (const std::string& partition : split(value, ','))
            rules.push_back(row_for_partition(config.partitions, partition));
    }
    return rules;
}

}  // namespace

PartitionRule laid_over(const PartitionRule& rule, const PartitionRule* node_rule) {
    PartitionRule whole = rule;
    whole.nodes.clear();
    whole.chosen.reset();
    whole.is_by_node = !rule.nodes.empty();
    if (node_rule == nullptr) return whole;
    // It names every field, so that a new one does not compile until it is merged here.
    const auto& [match, features, origin, place, default_profile, allow, has_no_gpu, archs, driver, env, profiles, gate,
                 problem, nodes, chosen, is_by_node] = *node_rule;
    whole.origin = origin;
    whole.place = place;
    if (default_profile) whole.default_profile = default_profile;
    if (allow) whole.allow = allow;
    whole.has_no_gpu = has_no_gpu;
    if (has_no_gpu || !archs.empty()) whole.archs = archs;
    if (has_no_gpu || driver) whole.driver = driver;
    merge_into(whole.env, env);
    for (const auto& [key, profile] : profiles) {
        if (const auto [earlier, is_new] = whole.profiles.emplace(key, profile); !is_new)
            merge_into(earlier->second, profile);
    }
    merge_into(whole.gate, gate);
    keep_first_problem(whole.problem, problem);
    return whole;
}

Config for_node(Config config, const Node& node) {
    for (PartitionRule& rule : config.partitions) {
        if (!rule.nodes.empty() && !node.name().empty()) choose(rule, laid_over(rule, row_for_node(rule.nodes, node)));
    }
    return config;
}

Config for_task(Config config, const Environment& job, const Path& root) {
    const auto is_by_node = [](const PartitionRule& rule) { return !rule.nodes.empty(); };
    if (!job.contains("SLURMD_NODENAME") || !has_any(config.partitions, is_by_node)) return config;
    const std::pair asking(node_of_task(job, root), first_node_of(job, root));
    // A job must not wait for slurmctld because of another partition's rule.
    const std::pair silent(asking.first.without_asking(), asking.second.without_asking());
    const std::vector<const PartitionRule*> jobs_rules = rules_of_job(config, job);
    for (PartitionRule& rule : config.partitions) {
        if (!is_by_node(rule)) continue;
        const auto& [own, first] = contains(jobs_rules, &rule) ? asking : silent;
        const PartitionRule* here = row_for_node(rule.nodes, own);
        const PartitionRule* there = row_for_first_node(rule.nodes, first, own);
        PartitionRule whole = laid_over(rule, here);
        if (there != here) {
            const PartitionRule on_first = laid_over(rule, there);
            take_default(whole, on_first);
            // A profile that only the first node's rule defines comes along.
            for (const auto& entry : on_first.profiles) {
                if (!config.profiles.contains(entry.first)) whole.profiles.insert(entry);
            }
        }
        choose(rule, std::move(whole));
    }
    return config;
}

std::vector<const PartitionRule*> written_rules(const Config& config) {
    std::vector<const PartitionRule*> rules;
    for (const PartitionRule& rule : config.partitions) {
        rules.push_back(&rule);
        for (const PartitionRule& node_rule : rule.nodes) rules.push_back(&node_rule);
    }
    return rules;
}

std::vector<PartitionRule> rule_on_each_kind(const PartitionRule& rule) {
    std::vector<PartitionRule> rules;
    rules.reserve(rule.nodes.size() + 1);
    for (const PartitionRule& node_rule : rule.nodes) rules.push_back(laid_over(rule, &node_rule));
    rules.push_back(laid_over(rule, nullptr));
    return rules;
}

Config for_kind(Config config, const std::string& partition, std::size_t kind) {
    const PartitionRule* found = row_for_partition(config.partitions, partition);
    if (found == nullptr || found->nodes.empty()) return config;
    PartitionRule& rule = config.partitions.at(found - config.partitions.data());
    choose(rule, laid_over(rule, kind < rule.nodes.size() ? &rule.nodes[kind] : nullptr));
    return config;
}

std::string node_rule_title(const PartitionRule& node_rule) {
    Strings parts{join(node_rule.match, ","),
                  node_rule.features.empty() ? "" : "feature " + join(node_rule.features, " or ")};
    std::erase(parts, "");
    return join(parts, " with ");
}

}  // namespace gpuenv
