// A step's report for people. It must stay short with hundreds of nodes.
#include "health/across_nodes/pairs.hpp"
#include "health/across_nodes/step_report.hpp"
#include "health/problem_list.hpp"
#include "health/report_formats.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::health {
namespace {

/// Results that are no problem, in the order of `all_checks`. Nodes that say the same share a line.
class GoodLines {
public:
    void add(const Result& result, const std::string& message, const std::string& node) {
        Strings& nodes =
            lines_.try_emplace({find_check(result.check), message}, result, Strings()).first->second.second;
        if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
    }

    [[nodiscard]] std::string text() const {
        std::string text;
        for (const auto& [key, line] : lines_)
            text +=
                check_line(line.first, compress_hostlist(line.second) + (key.second.empty() ? "" : ": " + key.second));
        return text;
    }

private:
    std::map<std::pair<const Check*, std::string>, std::pair<Result, Strings>> lines_;
};

/// "4 pairs, 1 failed, 41.9 to 42.3 GB/s". Empty if there was no such round.
std::string round_text(const std::vector<Trial>& trials, int round) {
    Strings parts;
    std::vector<double> speeds;
    const auto count = std::ranges::count(trials, round, &Trial::round);
    if (count == 0) return "";
    for (const Trial& trial : trials) {
        if (trial.round == round && trial.is_correct()) speeds.push_back(trial.speed());
    }
    if (round > 0) parts.push_back(fmt::format("{} pair{}", count, count == 1 ? "" : "s"));
    if (const auto failed = count - std::ssize(speeds))
        parts.push_back(round == 0 ? "failed" : fmt::format("{} failed", failed));
    if (speeds.size() == 1) parts.push_back(fmt::format("{:.1f} GB/s", speeds.front()));
    if (speeds.size() > 1)
        parts.push_back(fmt::format("{:.1f} to {:.1f} GB/s", std::ranges::min(speeds), std::ranges::max(speeds)));
    const std::string title =
        round == 0 ? fmt::format("{} nodes together", trials.front().nodes.size()) : fmt::format("round {}", round);
    return fmt::format("  {}: {}\n", title, join(parts, ", "));
}

std::string summary_of(const StepReport& report) {
    std::map<Exit, Strings> names;
    for (int node = 0; node < std::ssize(report.facts.nodes); ++node)
        names[report.verdict_of(node)].push_back(report.facts.nodes[node].name);
    Strings parts;
    for (const Exit verdict : {Exit::problem, Exit::unchecked, Exit::fine}) {
        if (names.contains(verdict)) parts.push_back(compress_hostlist(names[verdict]) + " " + verdict_name(verdict));
    }
    return printable(fmt::format("{} checks in {:.2f} s on {} nodes: {}", level_name(report.heading.level),
                                 report.heading.seconds, report.facts.nodes.size(), join(parts, "; ")));
}

std::string step_text(const StepReport& report, bool lists_every_check) {
    ProblemList problems;
    GoodLines own_checks;
    GoodLines across_nodes;
    for (int place = 0; place < std::ssize(report.facts.nodes); ++place) {
        const NodeFacts& node = report.facts.nodes[place];
        for (const auto& [task, own] : node.tasks) {
            for (const Result& result : own.report.results) {
                problems.add(result, own.report, node.name);
                // A passed check's figures differ for every GPU. They are in the JSON.
                if (lists_every_check && !is_problem(result, own.report))
                    own_checks.add(result, result.status == Status::passed ? "" : result.message, node.name);
            }
        }
        if (!report.across.contains(place)) continue;
        const Result& result = report.across.at(place);
        problems.add(result, {}, node.name);
        if (!is_problem(result, {})) across_nodes.add(result, result.message, node.name);
    }
    std::string across = across_nodes.text();
    for (int round = 0; round <= most_pair_rounds; ++round) across += round_text(report.facts.trials, round);
    const auto titled = [](const char* title, const std::string& text) { return text.empty() ? "" : title + text; };
    return problems.text() + titled("Across the nodes\n", across) + titled("On each node\n", own_checks.text()) +
           summary_of(report) + "\n";
}

}  // namespace

std::string to_text(const StepReport& report) {
    return step_text(report, true);
}

std::string to_short_text(const StepReport& report) {
    return step_text(report, false);
}

}  // namespace gpuenv::health
