#pragma once

#include "config/node_rules.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {

/// Nodes that Slurm describes alike.
struct NodeGroup {
    Strings names;
    Strings features;
    std::string gres;
    int cpus = 0;  ///< Of each node. 0 if it is not known.
    std::int64_t megabytes = 0;
};

/// Those of a partition, or of a list with commas. None if slurmctld does not tell.
std::vector<NodeGroup> node_groups(const SlurmSite& slurm, const std::string& partitions);

Strings names_in(const std::vector<NodeGroup>& groups);

/// The nodes of a partition that have the same rule.
struct NodeKind {
    std::size_t number;  ///< For `for_kind`.
    std::string title;   ///< Such as "feature v100", or "other nodes".
    PartitionRule rule;
    Strings nodes{};  ///< None if they are not known.
    bool has_gpus = false;
};

/// In the config's order, and without the rules that none of `groups` fits. A partition without rules by node has one
/// kind, and one without any rule has none.
std::vector<NodeKind> kinds_in(const Config& config, const std::string& partition,
                               const std::vector<NodeGroup>& groups);

}  // namespace gpuenv
