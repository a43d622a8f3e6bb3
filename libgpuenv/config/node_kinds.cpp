#include "config/node_kinds.hpp"

#include "config/catalog.hpp"
#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {

std::vector<NodeGroup> node_groups(const SlurmSite& slurm, const std::string& partitions) {
    std::vector<NodeGroup> groups;
    // Without --exact, sinfo would join nodes whose GRES differ.
    for (const Strings& row :
         slurm.table({"sinfo", "--noheader", "--exact", "--partition=" + partitions}, {"%N", "%f", "%c", "%m", "%G"}))
        groups.push_back({expand_hostlist(row[0]), except(words(row[1], ","), {"(null)"}), row[4],
                          parse_number(row[2]).value_or(0), parse_long_number(row[3]).value_or(0)});
    return groups;
}

Strings names_in(const std::vector<NodeGroup>& groups) {
    Strings names;
    for (const NodeGroup& group : groups) names.insert(names.end(), group.names.begin(), group.names.end());
    return names;
}

std::vector<NodeKind> kinds_in(const Config& config, const std::string& partition,
                               const std::vector<NodeGroup>& groups) {
    const PartitionRule* rule = row_for_partition(config.partitions, partition);
    if (rule == nullptr) return {};
    std::vector<NodeKind> kinds;
    for (PartitionRule& whole : rule_on_each_kind(*rule)) {
        const std::size_t number = kinds.size();
        const char* rest = rule->nodes.empty() ? "all nodes" : "other nodes";
        const bool is_known_to_have_gpus = groups.empty() && !whole.archs.empty();
        kinds.push_back({number,
                         number < rule->nodes.size() ? node_rule_title(rule->nodes[number]) : rest,
                         std::move(whole),
                         {},
                         is_known_to_have_gpus});
    }
    // A site without GRES has its GPUs only in the config.
    const bool uses_gres = has_any(groups, [](const NodeGroup& group) { return count_gpus(group.gres) > 0; });
    for (const NodeGroup& group : groups) {
        for (const std::string& name : group.names) {
            const PartitionRule* own = row_for_node(rule->nodes, Node(name, group.features));
            NodeKind& kind = own == nullptr ? kinds.back() : kinds.at(own - rule->nodes.data());
            kind.nodes.push_back(name);
            kind.has_gpus = kind.has_gpus || (uses_gres ? count_gpus(group.gres) > 0 : !kind.rule.archs.empty());
        }
    }
    if (!groups.empty()) std::erase_if(kinds, [](const NodeKind& kind) { return kind.nodes.empty(); });
    return kinds;
}

}  // namespace gpuenv
