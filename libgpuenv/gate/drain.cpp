#include "gate/drain.hpp"

#include <cmath>
#include <set>

#include "slurm/gres.hpp"

namespace gpuenv::gate {
namespace {

constexpr std::string_view reason_prefix = "gpuenv: ";

struct DrainCount {
    std::size_t limit = 1;
    Strings drained_by_gate;  ///< The earliest first.
    Strings out_of_service;
};

DrainCount count_drained(const SlurmSite& slurm, double max_share) {
    DrainCount count;
    std::set<std::string> gpu_nodes;
    std::set<std::pair<std::string, std::string>> by_time;
    for (const Strings& row : slurm.nodes({"%N", "%G", "%T", "%H", "%E"})) {
        if (count_gpus(row[1]) > 0) gpu_nodes.insert(row[0]);
        if (!row[2].starts_with("drain") && !row[2].starts_with("down")) continue;
        count.out_of_service.push_back(row[0]);
        if (row[4].starts_with(reason_prefix)) by_time.emplace(row[3], row[0]);
    }
    for (const auto& entry : by_time) count.drained_by_gate.push_back(entry.second);
    const double allowed = std::ceil(max_share * static_cast<double>(gpu_nodes.size()) - 1e-9);
    count.limit = std::max<std::size_t>(1, static_cast<std::size_t>(std::max(allowed, 0.0)));
    return count;
}

}  // namespace

bool drain_within_limit(const SlurmSite& slurm, const std::string& node, const std::string& reason, double max_share) {
    const DrainCount before = count_drained(slurm, max_share);
    if (contains(before.out_of_service, node)) return true;  // Its reason, perhaps an admin's, stays.
    if (before.drained_by_gate.size() >= before.limit) return false;
    const std::string text = std::string(reason_prefix) + excerpt(reason, 240);
    if (!slurm.ask({"scontrol", "update", "NodeName=" + node, "State=DRAIN", "Reason=" + text})) return true;

    // The nodes of one large job all count at the same moment, and each sees room. So each counts again, and those
    // past the limit step back.
    const DrainCount after = count_drained(slurm, max_share);
    const auto& drained = after.drained_by_gate;
    const auto place = static_cast<std::size_t>(std::find(drained.begin(), drained.end(), node) - drained.begin());
    if (place < after.limit || place == drained.size()) return true;
    return !slurm.ask({"scontrol", "update", "NodeName=" + node, "State=UNDRAIN"});
}

void tell_job(const SlurmSite& slurm, const std::string& job, const std::string& comment, const std::string& message) {
    const std::string text = std::string(reason_prefix) + excerpt(message, 400);
    std::string own = comment.substr(0, comment.find(reason_prefix));
    if (!own.empty() && !own.ends_with(' ')) own += ' ';
    (void)slurm.ask({"scontrol", "notify", job, text});
    (void)slurm.ask({"scontrol", "update", "JobId=" + job, "Comment=" + own + text});
}

}  // namespace gpuenv::gate
