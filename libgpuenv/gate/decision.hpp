#pragma once

#include "config/config.hpp"
#include "health/protocol.hpp"

namespace gpuenv::gate {

// Whether a node is drained. Nothing here reads or writes anything.

inline constexpr double default_max_drained = 0.25;

/// Nodes that share one drain limit: the whole cluster, or one partition.
struct NodeGroup {
    std::string partition;  ///< Empty for the cluster.
    double max_drained = 0;
    std::size_t gpu_nodes = 0;
    Strings drained_by_gate{};  ///< The earliest first.

    [[nodiscard]] std::size_t limit() const;
};

/// What slurmctld says of one node, and of each group that the node is in.
struct DrainCount {
    std::string node;
    bool is_out_of_service = false;
    std::vector<NodeGroup> groups{};
    std::string reason{};

    /// The first group that has no room for this node, or null. If the node is drained, only earlier drains count.
    [[nodiscard]] const NodeGroup* full_group() const;
};

struct Situation {
    GateMode mode = GateMode::enforce;
    bool is_health_check = false;
    Seconds fabric_age{};
    std::optional<DrainCount> count{};  ///< Nothing if slurmctld has not answered.
};

enum class Action {
    drain,
    keep_reason,  ///< The node is out of service already. Its reason, perhaps an admin's, stays.
    observe,
    wait_for_fabric,
    over_limit,
    no_count,
};

struct Decision {
    Action action;
    health::Result failure;  ///< The one that decided it.

    [[nodiscard]] bool keeps_job_off() const { return action == Action::drain || action == Action::keep_reason; }
    /// Whether slurmctld's answer could change it.
    [[nodiscard]] bool depends_on_count() const {
        return action != Action::observe && action != Action::wait_for_fabric;
    }
};

/// There must be at least one failure.
Decision decide(std::vector<health::Result> failures, const Situation& situation);

/// When this node may ask slurmctld for the count. All of `nodes` may have found the same fault at the same moment, and
/// the answer lists the whole cluster, so they take turns. The last turn comes within `longest`.
Seconds turn_to_ask(const Strings& nodes, const std::string& node, Seconds longest);

}  // namespace gpuenv::gate
