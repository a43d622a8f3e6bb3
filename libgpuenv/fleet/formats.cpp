#include "fleet/formats.hpp"

#include "fleet/problems.hpp"
#include "health/report_formats.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::fleet {
namespace {

constexpr std::size_t most_plain_rows = 32;
constexpr std::size_t most_bad_reports_shown = 20;

Json speed_or_null(double speed) {
    return speed > 0 ? Json(speed) : Json();
}

Json node_json(const Node& node, const Fleet& fleet) {
    static const gate::NodeReport none;
    const gate::NodeReport& report = node.report ? *node.report : none;
    Json problems = Json::array();
    for (const NodeProblem& problem : node.problems)
        problems.push_back({{"kind", trouble_name(problem.kind)}, {"message", problem.message}});
    Json gpus = Json::array();
    for (const gate::GpuReport& gpu : report.gpus) {
        gpus.push_back({{"gpu", gpu.number},
                        {"uuid", gpu.uuid},
                        {"name", gpu.name},
                        {"serial", or_null(gpu.serial)},
                        {"health", gpu_health_name(fleet.health_of(gpu))},
                        {"faults", gpu.standing.faults},
                        {"gb_per_s", speed_or_null(gpu.bandwidth)},
                        {"gflops", speed_or_null(gpu.gflops)}});
    }
    return {{"node", node.slurm.name},
            {"state", node.slurm.state},
            {"verdict", health::verdict_name(node.verdict)},
            {"time", utc_time_or_null(node.time)},
            {"reason", node.slurm.reason == "none" ? Json() : Json(node.slurm.reason)},
            {"problems", std::move(problems)},
            {"driver", or_null(report.driver)},
            {"gpuenv", or_null(report.gpuenv)},
            {"config", or_null(report.config)},
            {"gpus", std::move(gpus)}};
}

/// For a node without a problem. A prolog checks only its job's GPUs.
const char* plain_health(const Node& node) {
    if (!node.report) return "of unknown health";
    const auto& gpus = node.report->gpus;
    const auto checked = std::ranges::count_if(gpus, &gate::GpuReport::is_checked);
    // Slurm counts MIG slices, and leaves out a GPU that only drives a screen.
    const bool is_whole = checked >= std::min<std::ptrdiff_t>(std::ssize(gpus), node.slurm.gpus);
    return is_whole ? "passed with no problem" : "passed with some GPUs not checked yet";
}

}  // namespace

Json to_json(const Fleet& fleet) {
    Json nodes = Json::array();
    for (const Node* node : fleet.problems_first()) nodes.push_back(node_json(*node, fleet));
    Json models = Json::array();
    for (const auto& [name, model] : fleet.models) {
        models.push_back({{"name", name},
                          {"gpus", model.gpus},
                          {"gb_per_s", speed_or_null(model.median.bandwidth)},
                          {"gflops", speed_or_null(model.median.gflops)}});
    }
    Json bad = Json::array();
    for (const BadReport& report : fleet.bad_reports)
        bad.push_back({{"file", report.file.native()}, {"problem", report.problem}});
    Json json{{"time", utc_time(fleet.time)},
              {"nodes", nullptr},
              {"models", models},
              {"bad_reports", bad},
              {"notices", fleet.notices}};
    json["nodes"] = std::move(nodes);  // Last, because an object copies what it holds as it grows.
    return json;
}

FleetTable to_table(const Fleet& fleet) {
    const auto has_no_problem = [](const Node& node) { return node.problems.empty(); };
    const bool lists_each = std::ranges::count_if(fleet.nodes, has_no_problem) <= std::ptrdiff_t{most_plain_rows};
    FleetTable table{{{"NODE", "STATE", "VERDICT", "CHECKED", "PROBLEM"}}, {}};
    std::map<std::string, Strings> alike;
    for (const Node* node : fleet.problems_first()) {
        Strings row{node->slurm.name, node->slurm.state, health::verdict_name(node->verdict),
                    checked_text(*node, fleet), ""};
        for (const NodeProblem& problem : node->problems) {
            row.back() = fmt::format("{}: {}", trouble_name(problem.kind), problem.message);
            table.rows.push_back(std::exchange(row, Strings(row.size())));
        }
        if (!node->problems.empty()) continue;
        if (lists_each) {
            row.back() = fmt::format("({})", plain_health(*node));
            table.rows.push_back(row);
        } else {
            alike[fmt::format("{}, {}", node->slurm.state, plain_health(*node))].push_back(node->slurm.name);
        }
    }
    for (const auto& [what, names] : alike) table.rest.push_back(fmt::format("{}: {}", what, compress_hostlist(names)));
    for (const BadReport& report : fleet.bad_reports) {
        if (&report - fleet.bad_reports.data() == most_bad_reports_shown) {
            table.rest.push_back(
                fmt::format("{} files are ignored in all; --json names each one", fleet.bad_reports.size()));
            break;
        }
        table.rest.push_back(fmt::format("{} is ignored: {}", report.file.native(), report.problem));
    }
    return table;
}

std::string summary(const Fleet& fleet) {
    Strings counts;
    for (const auto& [kind, count] : fleet.counts()) counts.push_back(fmt::format("{} {}", count, trouble_name(kind)));
    std::map<std::string, std::size_t> plain;
    for (const Node& node : fleet.nodes) {
        if (node.problems.empty()) ++plain[plain_health(node)];
    }
    for (const auto& [health, count] : plain) counts.push_back(fmt::format("{} {}", count, health));
    return fmt::format("{} GPU node{}{}{}", fleet.nodes.size(), fleet.nodes.size() == 1 ? "" : "s",
                       counts.empty() ? "" : ": ", join(counts, ", "));
}

std::string checked_text(const Node& node, const Fleet& fleet) {
    return node.time == 0 ? "-" : duration_text(fleet.time - node.time) + " ago";
}

}  // namespace gpuenv::fleet
