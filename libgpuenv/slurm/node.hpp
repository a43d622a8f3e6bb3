#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv {

/// One of Slurm's nodes, as far as a rule can choose it.
class Node {
public:
    Node(std::string name, Strings features) : name_(std::move(name)), features_(std::move(features)) {}
    /// Its features are read when they are first needed, from slurm.conf or from a dynamic node's slurmd. slurmctld is
    /// asked only if neither has them, since a launch should not wait for it. `root` leads to the node's own files.
    Node(std::string name, const Environment& environment, const Path& root = {});

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const Strings& features() const;
    /// False for a dynamic node that slurmctld has not told about.
    [[nodiscard]] bool has_known_features() const;
    /// Whether it is in one of the host lists, and has one of the features. An empty list asks nothing.
    [[nodiscard]] bool fits(const Strings& host_lists, const Strings& wanted_features) const;

    /// The same node, for a question that is not worth asking slurmctld.
    [[nodiscard]] Node without_asking() const;

    /// Faster than making each one by itself.
    static std::vector<Node> all_of(const Strings& names, const Environment& environment);

private:
    std::string name_;
    Environment environment_;
    Path root_;
    bool may_ask_ = true;
    mutable std::optional<Strings> features_;
    mutable bool is_unknown_ = false;
};

/// The node that this process of a job runs on. It has no name outside a job's tasks.
Node node_of_task(const Environment& job, const Path& root = {});
/// The job's first node, or else the same.
Node first_node_of(const Environment& job, const Path& root = {});

/// The first of `rows` whose `match` and `features` take in the node, or null.
template <typename Row>
const Row* row_for_node(const std::vector<Row>& rows, const Node& node) {
    return find_first(rows, [&](const Row& row) { return node.fits(row.match, row.features); });
}

/// False if that row depends on features that are unknown here.
template <typename Row>
bool is_row_known(const std::vector<Row>& rows, const Node& node) {
    const Row* first = find_first(rows, [&](const Row& row) { return node.fits(row.match, {}); });
    return first == nullptr || first->features.empty() || node.has_known_features();
}

/// The row of the job's first node. If that is unknown, the node is taken to be like `own`, as most of a job's are.
template <typename Row>
const Row* row_for_first_node(const std::vector<Row>& rows, const Node& first, const Node& own) {
    return row_for_node(rows, first.name() != own.name() && is_row_known(rows, first) ? first : own);
}

}  // namespace gpuenv
