#include "fleet/problems.hpp"

#include "gate/drain.hpp"

namespace gpuenv::fleet {
namespace {

using gate::GpuReport;
using gate::NodeReport;
using gate::Standing;

constexpr std::size_t gpus_for_a_median = 3;

std::map<std::string, Model> measure_models(const std::vector<Node>& nodes) {
    std::map<std::string, std::vector<const GpuReport*>> by_model;
    for (const Node& node : nodes) {
        if (!node.report) continue;
        for (const GpuReport& gpu : node.report->gpus) by_model[gpu.name].push_back(&gpu);
    }
    std::map<std::string, Model> models;
    for (const auto& [name, gpus] : by_model) {
        models[name].gpus = gpus.size();
        for (const Speed& speed : {memory_speed, arithmetic_speed}) {
            std::vector<double> values;
            for (const GpuReport* gpu : gpus) {
                if (gpu->*speed.field > 0) values.push_back(gpu->*speed.field);
            }
            if (values.size() < gpus_for_a_median) continue;
            // The upper of two middle values, so that half of the GPUs can be slow.
            const auto middle = values.begin() + std::ssize(values) / 2;
            std::nth_element(values.begin(), middle, values.end());
            models[name].median.*speed.field = *middle;
        }
    }
    return models;
}

/// "GPU 2 (GPU-3f9a61c0)"
std::string title_of(const GpuReport& gpu) {
    return health::Gpu{gpu.number, gpu.uuid}.title();
}

/// The node's own comes last, because one bad GPU often fails the node's checks too.
std::vector<std::pair<std::string, const Standing*>> standings_of(const NodeReport& report) {
    std::vector<std::pair<std::string, const Standing*>> standings;
    standings.reserve(report.gpus.size() + 1);
    for (const GpuReport& gpu : report.gpus) standings.emplace_back(title_of(gpu), &gpu.standing);
    standings.emplace_back("the node", &report.standing);
    return standings;
}

class NodeJudge {
public:
    NodeJudge(const Fleet& fleet, UnixTime silence, Node& node) : fleet_(fleet), silence_(silence), node_(node) {}

    void judge() {
        if (is_out_) add(outage_, why_it_is_out());
        if (!node_.report) {
            if (outage_ == Trouble::drained)
                std::tie(node_.verdict, node_.time) = std::pair(Exit::problem, slurm_.reason_time);
            if (fleet_.has_report_dir && should_report_) add(Trouble::unchecked, "the node has left no report");
            return;
        }
        node_.verdict = node_.report->verdict;
        node_.time = node_.report->time;
        judge_findings();
        if (fleet_.time - node_.time > silence_ && should_report_)
            add(Trouble::silent, fmt::format("no report for {}", duration_text(fleet_.time - node_.time)));
        for (const GpuReport& gpu : node_.report->gpus) {
            for (const Speed& speed : {memory_speed, arithmetic_speed}) {
                if (!fleet_.is_slow(gpu, speed)) continue;
                add(Trouble::slow,
                    fmt::format("{} {}: {:.0f} {}, which is {:.0f}% of its model's median", title_of(gpu), speed.name,
                                gpu.*speed.field, speed.unit, 100 * *fleet_.share(gpu, speed)));
            }
        }
    }

private:
    void add(Trouble kind, std::string message) { node_.problems.push_back({kind, std::move(message)}); }

    [[nodiscard]] std::string why_it_is_out() const {
        if (outage_ != Trouble::drained) return slurm_.reason;
        const bool passes_now =
            node_.report && node_.report->verdict == Exit::fine && node_.report->time > slurm_.reason_time;
        return slurm_.reason.substr(gate::reason_prefix.size()) + (passes_now ? "; it has passed a check since" : "");
    }

    void judge_findings() {
        const std::string& action = node_.report->gate_action;
        std::string unchecked;
        for (const auto& [title, standing] : standings_of(*node_.report)) {
            for (const health::StandingResult& result : standing->findings) {
                if (result.status != health::Status::failed) {
                    add(Trouble::warned, result.text);
                } else if (!is_out_) {
                    add(Trouble::failing, result.text + (action.empty() ? "" : "; " + action));
                } else if (!is_in_reason(result)) {
                    add(outage_, result.text);
                }
            }
            if (unchecked.empty()) unchecked = standing->unchecked;
            if (standing->faults >= health::repeat_offences && fleet_.time - node_.time < health::offence_memory)
                add(Trouble::repeat_offender, fmt::format("{} has had {} faults in {}", title, standing->faults,
                                                          duration_text(health::offence_memory)));
        }
        // The node's own cause, such as a missing probe, also stops the checks of each GPU.
        if (!node_.report->standing.unchecked.empty()) unchecked = node_.report->standing.unchecked;
        if (node_.verdict == Exit::unchecked)
            add(Trouble::unchecked, unchecked.empty() ? "no GPU was checked" : unchecked);
    }

    /// The subject and the check are enough. What follows them can differ from one check to the next.
    [[nodiscard]] bool is_in_reason(const health::StandingResult& result) const {
        return mentions(slurm_.reason, result.text.substr(0, result.text.find(": ")) + ": ");
    }

    const Fleet& fleet_;
    UnixTime silence_;
    Node& node_;
    const SlurmNode& slurm_ = node_.slurm;
    bool is_out_ = gate::is_out_of_service(slurm_.state, slurm_.reason);
    bool should_report_ = !is_out_ && !gate::is_powered_down(slurm_.state);
    Trouble outage_ =
        is_out_ && slurm_.reason.starts_with(gate::reason_prefix) ? Trouble::drained : Trouble::out_of_service;
};

/// A node differs unless its value is more common than every other one.
void find_differences(const std::vector<Node*>& nodes, const char* what, std::string NodeReport::* field,
                      const char* peers) {
    std::map<std::string, std::size_t> counts;
    for (const Node* node : nodes) {
        if (!((*node->report).*field).empty()) ++counts[(*node->report).*field];
    }
    if (counts.size() < 2) return;
    std::vector<std::pair<std::string, std::size_t>> ranking(counts.begin(), counts.end());
    std::ranges::stable_sort(ranking, std::greater(), [](const auto& entry) { return entry.second; });
    for (Node* node : nodes) {
        const std::string& own = (*node->report).*field;
        const auto& [usual, count] = ranking[own == ranking[0].first ? 1 : 0];
        if (own.empty() || counts[own] > count) continue;
        node->problems.push_back({Trouble::differs, fmt::format("its {} is {}, but that of {} of {} {} is {}", what,
                                                                own, count, nodes.size(), peers, usual)});
    }
}

}  // namespace

void find_problems(UnixTime silence, Fleet& fleet) {
    fleet.models = measure_models(fleet.nodes);
    std::vector<Node*> reporting;
    std::map<std::string, std::vector<Node*>> by_model;
    for (Node& node : fleet.nodes) {
        NodeJudge(fleet, silence, node).judge();
        if (!node.report) continue;
        reporting.push_back(&node);
        if (!node.report->gpus.empty()) by_model[node.report->gpus.front().name].push_back(&node);
    }
    // An old model often has to stay on an old driver.
    for (const auto& entry : by_model)
        find_differences(entry.second, "driver", &NodeReport::driver, "nodes with this GPU model");
    find_differences(reporting, "gpuenv version", &NodeReport::gpuenv, "nodes");
    find_differences(reporting, "config", &NodeReport::config, "nodes");
    for (Node& node : fleet.nodes) std::ranges::stable_sort(node.problems, {}, &NodeProblem::kind);
}

std::string duration_text(UnixTime seconds) {
    if (seconds >= 2 * one_day) return fmt::format("{} days", seconds / one_day);
    if (seconds >= 2 * one_hour) return fmt::format("{} h", seconds / one_hour);
    if (seconds >= 2 * one_minute) return fmt::format("{} min", seconds / one_minute);
    return fmt::format("{} s", std::max<UnixTime>(seconds, 0));
}

}  // namespace gpuenv::fleet
