#include "fleet/fleet.hpp"

#include <ctime>

#include "config/config_reader.hpp"
#include "fleet/problems.hpp"
#include "gate/node_settings.hpp"

namespace gpuenv::fleet {

const char* trouble_name(Trouble trouble) {
    constexpr std::array names{"drained", "failing",         "out-of-service", "warned", "unchecked",
                               "silent",  "repeat-offender", "slow",           "differs"};
    return names.at(static_cast<std::size_t>(trouble));
}

const char* gpu_health_name(GpuHealth health) {
    constexpr std::array names{"passed", "slow", "unchecked", "warned", "failed"};
    return names.at(static_cast<std::size_t>(health));
}

std::optional<double> Fleet::share(const gate::GpuReport& gpu, const Speed& speed) const {
    const double usual = models.at(gpu.name).median.*speed.field;
    return usual > 0 && gpu.*speed.field > 0 ? std::optional(gpu.*speed.field / usual) : std::nullopt;
}

bool Fleet::is_slow(const gate::GpuReport& gpu, const Speed& speed) const {
    return share(gpu, speed).value_or(1) < speed.slow_share;
}

GpuHealth Fleet::health_of(const gate::GpuReport& gpu) const {
    const auto& findings = gpu.standing.findings;
    if (!findings.empty())
        return findings.front().status == health::Status::failed ? GpuHealth::failed : GpuHealth::warned;
    if (!gpu.is_checked || !gpu.standing.unchecked.empty()) return GpuHealth::unchecked;
    return is_slow(gpu, memory_speed) || is_slow(gpu, arithmetic_speed) ? GpuHealth::slow : GpuHealth::passed;
}

std::vector<const Node*> Fleet::problems_first() const {
    std::vector<const Node*> ordered;
    ordered.reserve(nodes.size());
    for (const Node& node : nodes) ordered.push_back(&node);
    std::stable_sort(ordered.begin(), ordered.end(), [](const Node* left, const Node* right) {
        return !left->problems.empty() && (right->problems.empty() || left->problems[0].kind < right->problems[0].kind);
    });
    return ordered;
}

std::map<Trouble, std::size_t> Fleet::counts() const {
    std::map<Trouble, std::size_t> counts;
    for (const Node& node : nodes) {
        std::set<Trouble> kinds;
        for (const NodeProblem& problem : node.problems) kinds.insert(problem.kind);
        for (const Trouble kind : kinds) ++counts[kind];
    }
    return counts;
}

Fleet survey(const Config& config, const Environment& environment, UnixTime silence) {
    const SlurmSite slurm(environment);
    const std::set<Path> directories = gate::report_dirs(config);
    Fleet fleet{slurm.cluster(), std::time(nullptr), !directories.empty()};
    std::set<std::string> names;
    for (const SlurmNode& node : ask_for_gpu_nodes(slurm)) {
        fleet.nodes.push_back({node});
        names.insert(node.name);
    }
    Reports reports;
    for (const Path& directory : directories) read_report_dir(directory, names, fleet.time, reports);
    for (Node& node : fleet.nodes) {
        if (auto found = reports.by_node.extract(node.slurm.name)) node.report = std::move(found.mapped());
    }
    fleet.bad_reports = std::move(reports.bad);
    fleet.notices = std::move(reports.notices);
    if (directories.empty())
        fleet.notices.emplace_back("gate.report_dir is not set, so this shows only what Slurm knows");
    if (!config.problems.empty())
        fleet.notices.push_back(fmt::format("a part of the config is broken: {}", ConfigError(config.problems).what()));
    if (const Value warning = gate::broken_gate_warning(config)) fleet.notices.push_back(*warning);
    find_problems(silence, fleet);
    return fleet;
}

}  // namespace gpuenv::fleet
