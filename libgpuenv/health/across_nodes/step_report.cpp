#include "health/across_nodes/step_report.hpp"

#include "health/across_nodes/facts.hpp"
#include "health/report_formats.hpp"

namespace gpuenv::health {
namespace {

Exit worse_of(Exit left, Exit right) {
    return left == Exit::problem || right == Exit::fine ? left : right;
}

/// Adds the GPUs and the checks of one report, each with its node and its task.
void add_items(const Report& report, const std::string& node, const Json& task, Json& whole) {
    Json own = to_json(report);
    for (const char* list : {"gpus", "checks"}) {
        for (Json& item : own[list]) {
            item.update({{"node", node}, {"task", task}});
            whole[list].push_back(std::move(item));
        }
    }
}

Json trial_json(const Trial& trial, const StepFacts& facts) {
    Strings names;
    for (const int node : trial.nodes) names.push_back(facts.nodes.at(node).name);
    return {{"round", trial.round},
            {"nodes", names},
            {"correct", trial.is_correct()},
            {"gb_per_s", trial.is_correct() ? Json(trial.speed()) : Json()}};
}

}  // namespace

StepReport::StepReport(StepFacts found) : facts(std::move(found)), across(judge_nodes(facts)) {}

Exit StepReport::verdict_of(int node) const {
    Exit worst = Exit::fine;
    if (across.contains(node) && across.at(node).could_not_run()) worst = Exit::unchecked;
    if (across.contains(node) && across.at(node).status == Status::failed) worst = Exit::problem;
    for (const auto& [task, own] : facts.nodes.at(node).tasks) worst = worse_of(worst, own.report.verdict());
    return worst;
}

Exit StepReport::verdict() const {
    Exit worst = Exit::fine;
    for (int node = 0; node < std::ssize(facts.nodes); ++node) worst = worse_of(worst, verdict_of(node));
    return worst;
}

Json to_json(const StepReport& report) {
    Json json = to_json(report.heading);
    json.update({{"verdict", verdict_name(report.verdict())}, {"nodes", Json::array()}, {"trials", Json::array()}});
    for (int place = 0; place < std::ssize(report.facts.nodes); ++place) {
        const NodeFacts& node = report.facts.nodes[place];
        const Network network = report.facts.network_of(place);
        json["nodes"].push_back({{"node", node.name},
                                 {"verdict", verdict_name(report.verdict_of(place))},
                                 {"network", or_null(network.name)},
                                 {"provider", or_null(network.provider)}});
        for (const auto& [task, own] : node.tasks) add_items(own.report, node.name, task, json);
        if (report.across.contains(place))
            add_items({.gpus = {}, .results = {report.across.at(place)}}, node.name, nullptr, json);
    }
    for (const Trial& trial : report.facts.trials) json["trials"].push_back(trial_json(trial, report.facts));
    return json;
}

}  // namespace gpuenv::health
