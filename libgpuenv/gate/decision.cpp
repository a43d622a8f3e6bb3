#include "gate/decision.hpp"

#include <cmath>

#include "checks/checks.hpp"
#include "health/fabric_start.hpp"
#include "health/logbook/standing_faults.hpp"

namespace gpuenv::gate {

std::size_t NodeGroup::limit() const {
    return static_cast<std::size_t>(std::max(std::ceil(max_drained * static_cast<double>(gpu_nodes) - 1e-9), 1.0));
}

const NodeGroup* DrainCount::full_group() const {
    return find_first(groups, [&](const NodeGroup& group) {
        const Strings& drained = group.drained_by_gate;
        return static_cast<std::size_t>(std::ranges::find(drained, node) - drained.begin()) >= group.limit();
    });
}

Decision decide(std::vector<health::Result> failures, const Situation& situation) {
    const health::Result first = failures.at(0);
    if (situation.mode == GateMode::observe) return {Action::observe, first};
    // A restart of the fabric manager may yet let a GPU in, and a health check has no job that would suffer until then.
    if (situation.is_health_check || !health::has_fabric_failed(failures)) {
        std::erase_if(failures, [all = failures, &situation](const health::Result& failure) {
            return is_fabric_starting(failure, all, situation.fabric_age);
        });
        if (failures.empty()) return {Action::wait_for_fabric, first};
    }
    if (!situation.count) {
        // With no limit, a bad driver or a wrong gres.conf would drain the whole cluster.
        const health::Result* own = find_first(failures, health::lies_in_own_hardware);
        return own == nullptr ? Decision{Action::no_count, failures.front()} : Decision{Action::drain, *own};
    }
    if (situation.count->is_out_of_service) return {Action::keep_reason, failures.front()};
    return {situation.count->full_group() == nullptr ? Action::drain : Action::over_limit, failures.front()};
}

Seconds turn_to_ask(const Strings& nodes, const std::string& node, Seconds longest) {
    const auto own = std::find(nodes.begin(), nodes.end(), node);
    if (own == nodes.end()) return {};
    constexpr Seconds apart{0.05};
    return std::min(apart, longest / static_cast<double>(nodes.size())) * static_cast<double>(own - nodes.begin());
}

}  // namespace gpuenv::gate
