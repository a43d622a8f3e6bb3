#include "gate/drain.hpp"

#include <set>
#include <thread>

#include "base/text.hpp"
#include "slurm/gres.hpp"

namespace gpuenv::gate {
namespace {

std::string_view without_mark(std::string_view state) {
    return state.substr(0, state.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
}

/// One of sinfo's rows. A node has one for each partition that it is in.
struct NodeRow {
    std::string name;
    std::string partition;
    bool has_gpus;
    bool is_out;
    std::int64_t since;
    std::string reason;
};

NodeGroup group_of(const std::vector<NodeRow>& rows, const std::string& partition, double max_drained) {
    std::set<std::string> gpu_nodes;
    std::set<std::pair<std::int64_t, std::string>> by_time;
    for (const NodeRow& row : rows) {
        if (!partition.empty() && row.partition != partition) continue;
        if (row.has_gpus) gpu_nodes.insert(row.name);
        if (row.is_out && row.reason.starts_with(reason_prefix)) by_time.emplace(row.since, row.name);
    }
    NodeGroup group{partition, max_drained, gpu_nodes.size()};
    for (const auto& entry : by_time) group.drained_by_gate.push_back(entry.second);
    return group;
}

}  // namespace

bool is_empty_state(std::string_view state) {
    return contains(Strings{"idle", "drained", "down", "fail", "maint", "reserved", "planned", "blocked"},
                    without_mark(state));
}

bool is_in_transition(std::string_view state) {
    return without_mark(state) == "reboot" || state.find_first_of("@^#%!") != std::string_view::npos;
}

bool is_out_of_service(std::string_view state, std::string_view reason) {
    // These two hide other flags.
    if (without_mark(state) == "reboot" || without_mark(state) == "maint") return reason != "none";
    return contains(Strings{"drained", "draining", "down", "fail", "failing", "inval"}, without_mark(state));
}

std::optional<DrainCount> Drainer::count() const {
    std::vector<NodeRow> rows;
    for (const Strings& row : slurm_.nodes({"%N", "%R", "%G", "%T", "%H", "%E"})) {
        rows.push_back({.name = row[0],
                        .partition = row[1],
                        .has_gpus = count_gpus(row[2]) > 0,
                        .is_out = is_out_of_service(row[3], row[5]),
                        .since = seconds_in(row[4]),
                        .reason = row[5]});
    }
    if (rows.empty()) return std::nullopt;
    DrainCount count{node_, false, {group_of(rows, "", max_drained_(""))}};
    for (const NodeRow& row : rows) {
        if (row.name != node_) continue;
        count.is_out_of_service = row.is_out && !(runs_in_nhc_ && row.reason.starts_with("NHC: "));
        count.reason = row.reason;
        count.groups.push_back(group_of(rows, row.partition, max_drained_(row.partition)));
    }
    return count;
}

std::optional<DrainCount> Drainer::drain_and_count(const std::string& reason) const {
    (void)slurm_.ask({"scontrol", "update", "NodeName=" + node_, "State=DRAIN", "Reason=" + reason});
    // Slurm gives the time of a drain in whole seconds. Once this one has passed, all nodes see the same order.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    return count();
}

bool Drainer::undo_drain() const {
    return slurm_.ask({"scontrol", "update", "NodeName=" + node_, "State=UNDRAIN"}).has_value();
}

}  // namespace gpuenv::gate
