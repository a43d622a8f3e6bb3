#include "health/across_nodes/pairs.hpp"

#include <tuple>

namespace gpuenv::health {

PairResults::PairResults(const std::vector<Trial>& trials, std::vector<int> nodes) : nodes_(std::move(nodes)) {
    for (const Trial& trial : trials) {
        for (const auto& [task, attempt] : trial.attempts) {
            if (!attempt.network.clique.empty()) cliques_[task.node] = attempt.network.clique;
        }
        if (trial.nodes.size() != 2 || !contains(nodes_, trial.nodes[0]) || !contains(nodes_, trial.nodes[1])) continue;
        for (const int node : trial.nodes) pairs_[node].push_back(&trial);
        if (trial.is_correct()) best_speeds_[kind_of(trial)] = std::max(best_speed(trial), trial.speed());
    }
    for (const auto& [node, pairs] : pairs_) {
        if (has_any(pairs, [&](const Trial* pair) { return is_good(*pair); })) cleared_.insert(node);
    }
}

bool PairResults::is_good(const Trial& pair) const {
    return pair.is_correct() && pair.speed() >= slow_pair_share * best_speed(pair);
}

double PairResults::best_speed(const Trial& like) const {
    const auto found = best_speeds_.find(kind_of(like));
    return found == best_speeds_.end() ? 0 : found->second;
}

std::vector<const Trial*> PairResults::pairs_of(int node) const {
    return pairs_.contains(node) ? pairs_.at(node) : std::vector<const Trial*>();
}

std::vector<const Trial*> PairResults::pairs_against(int node) const {
    std::vector<const Trial*> pairs = pairs_of(node);
    std::erase_if(pairs, [&](const Trial* pair) { return is_good(*pair) || !is_cleared(pair->partner_of(node)); });
    return pairs;
}

bool PairResults::needs_another_pair(int node) const {
    // Of three nodes, a slow one is in two of the three pairs, so only the last pair may show what is normal.
    if (nodes_.size() == 3) return true;
    return !is_cleared(node) && pairs_against(node).size() < 2;
}

std::vector<std::vector<int>> PairResults::next_round() const {
    std::vector<int> in_doubt = nodes_;
    std::erase_if(in_doubt, [&](int node) { return !needs_another_pair(node); });
    // So that the odd node of one round is not left out of the next.
    std::ranges::stable_sort(in_doubt, {}, [&](int node) { return pairs_of(node).size(); });

    std::set<int> idle(nodes_.begin(), nodes_.end());
    std::vector<std::vector<int>> round;
    for (const int node : in_doubt) {
        if (idle.erase(node) == 0) continue;
        std::set<int> partners = idle;
        for (const Trial* pair : pairs_of(node)) partners.erase(pair->partner_of(node));
        if (partners.empty()) continue;
        // A node that was bad over NVLink could be good over the network, so it stays in its clique.
        const auto changes_path = [&](int other) {
            const auto earlier = pairs_of(node);
            return !earlier.empty() && earlier.back()->is_within_clique() && clique_of(other) != clique_of(node);
        };
        // A cleared partner tells the most. Neighbours in Slurm's list are the most likely to share a switch.
        const int partner = std::ranges::min(partners, {}, [&](int other) {
            return std::tuple(!is_cleared(other), changes_path(other), !needs_another_pair(other),
                              std::abs(other - node));
        });
        idle.erase(partner);
        round.push_back({node, partner});
    }
    return round;
}

}  // namespace gpuenv::health
