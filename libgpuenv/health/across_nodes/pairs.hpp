#pragma once

// NCCL does not say which rank is at fault, and one slow rank slows them all. So the nodes are tried in pairs. A good
// pair clears both of its nodes, and a node that is bad with a cleared partner is at fault.

#include <set>

#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

inline constexpr int most_pair_rounds = 3;
/// A pair is slow under this share of the fastest pair's bandwidth.
inline constexpr double slow_pair_share = 0.6;

/// What the pairs so far show. It points into the trials.
class PairResults {
public:
    /// Only pairs of `nodes` count, so that a node that has left does not take its partner with it.
    PairResults(const std::vector<Trial>& trials, std::vector<int> nodes);

    [[nodiscard]] bool is_cleared(int node) const { return cleared_.contains(node); }
    /// Correct, and not slow.
    [[nodiscard]] bool is_good(const Trial& pair) const;
    /// The speed of the fastest pair of the same kind.
    [[nodiscard]] double best_speed(const Trial& like) const;
    [[nodiscard]] std::vector<const Trial*> pairs_of(int node) const;
    /// Its bad pairs in which the partner is cleared.
    [[nodiscard]] std::vector<const Trial*> pairs_against(int node) const;

    /// The pairs to try next, all at once. The node in doubt comes first. Empty if no pair would tell more.
    [[nodiscard]] std::vector<std::vector<int>> next_round() const;

private:
    /// With fewer GPUs, NCCL uses fewer network cards. Within an NVLink clique it uses none, and is far faster.
    using Kind = std::pair<int, bool>;
    static Kind kind_of(const Trial& trial) { return {trial.fewest_gpus, trial.is_within_clique()}; }

    [[nodiscard]] std::string clique_of(int node) const { return cliques_.contains(node) ? cliques_.at(node) : ""; }
    [[nodiscard]] bool needs_another_pair(int node) const;

    std::vector<int> nodes_;
    std::map<int, std::vector<const Trial*>> pairs_;  ///< By node.
    std::map<int, std::string> cliques_;              ///< By node.
    std::map<Kind, double> best_speeds_;
    std::set<int> cleared_;
};

}  // namespace gpuenv::health
