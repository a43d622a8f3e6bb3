#include "setup/node_rule_check.hpp"

#include <set>

#include "config/catalog.hpp"
#include "config/node_rules.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/node_lines.hpp"

namespace gpuenv::setup {
namespace {

/// `rows` has partitions, each with a host list and the features that slurmctld gives those nodes.
void compare_with_nodes(const Config& config, const PartitionRule& rule, const std::vector<Strings>& rows,
                        const SlurmSite& slurm, Strings& warnings) {
    const TextMap written = features_of_all_nodes(slurm.conf_lines());
    const auto rule_at_launch = [&](const std::string& name) {
        return row_for_node(rule.nodes, Node(name, words(text_of(written, name), ",")));
    };
    std::set<const PartitionRule*> used;
    std::set<std::string> differing;
    for (const Strings& row : rows) {
        if (row_for_partition(config.partitions, row[0]) != &rule) continue;
        for (const std::string& name : expand_hostlist(row[1])) {
            const PartitionRule* told = row_for_node(rule.nodes, Node(name, words(row[2], ",")));
            // A dynamic node has no line to compare with, and a configless login node has no slurm.conf.
            const PartitionRule* read = written.contains(name) ? rule_at_launch(name) : told;
            used.insert({told, read});
            if (told != read) differing.insert(name);
        }
    }
    if (used.empty()) return;
    if (!differing.empty()) {
        warnings.push_back(fmt::format(
            "{}: the features of {} in slurmctld choose another rule than those in slurm.conf; a launch reads only "
            "slurm.conf, so write the features there, or choose the nodes with \"match\"",
            rule.place, excerpt(compress_hostlist({differing.begin(), differing.end()}), 300)));
    }
    // sinfo may hide those that are powered down.
    for (const auto& entry : cloud_nodes(slurm.conf_lines())) used.insert(rule_at_launch(entry.first));
    for (const PartitionRule& node_rule : rule.nodes) {
        if (used.contains(&node_rule)) continue;
        warnings.push_back(fmt::format(
            "{}: no node gets the rule for {}, because none fits or an earlier rule comes first; compare it with "
            "`sinfo -o '%R %N %f'`",
            node_rule.place, printable(node_rule_title(node_rule))));
    }
}

}  // namespace

void check_dynamic_node(const OwnNode& node, const SlurmSite& slurm, const Environment& environment,
                        NodeReport& report) {
    if (node.partitions.empty() || features_of_all_nodes(slurm.conf_lines()).contains(node.name)) return;
    const Node at_launch(node.name, environment);
    for (const Strings& row : slurm.nodes({"%R", "%f"}, node.name)) {
        const PartitionRule* rule = row_for_partition(node.config.partitions, row[0]);
        if (rule == nullptr ||
            row_for_node(rule->nodes, at_launch) == row_for_node(rule->nodes, Node(node.name, words(row[1], ","))))
            continue;
        push_unique(
            report.problems,
            fmt::format("{}: jobs on the dynamic node {} get the wrong rule, because its slurmd names other features "
                        "than slurmctld has; start it with --conf {}, or choose the node with \"match\"",
                        rule->place, node.name, quote("Feature=" + row[1])));
    }
}

Strings node_rule_warnings(const Config& config, const Environment& environment) {
    if (!has_any(config.partitions, [](const PartitionRule& rule) { return !rule.nodes.empty(); })) return {};
    const SlurmSite slurm(environment);
    const auto rows = slurm.table({"sinfo", "--noheader", "--all", "--exact"}, {"%R", "%N", "%f"});
    Strings warnings;
    for (const PartitionRule& rule : config.partitions) {
        if (!rule.nodes.empty()) compare_with_nodes(config, rule, rows, slurm, warnings);
    }
    return warnings;
}

}  // namespace gpuenv::setup
