// A step's report for people. It must stay short with hundreds of nodes.
#include <tuple>

#include "health/across_nodes/pairs.hpp"
#include "health/across_nodes/step_report.hpp"
#include "health/report_formats.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::health {
namespace {

/// Results of one check that say the same.
struct Line {
    Result first;
    std::string message;
    Strings nodes{};
    Strings subjects{};  ///< "n5 GPU 1 (GPU-3f9a61c0)", for each result that is about a GPU or a port.
};

enum class Section { problems, across_nodes, own_checks };

/// Sorts the gravest to the top, and keeps the order of `all_checks` otherwise.
using LineKey = std::tuple<Section, int, const Check*, std::string>;
using Lines = std::map<LineKey, Line>;

void add_result(const Result& result, const std::string& node, const Report& report, Lines& lines) {
    const bool is_problem = result.status >= Status::warned || result.could_not_run();
    const Section unless_problem = result.check == "nccl-nodes" ? Section::across_nodes : Section::own_checks;
    const Section section = is_problem ? Section::problems : unless_problem;
    // A passed check's figures differ for every GPU. They are in the JSON.
    const std::string message = section == Section::own_checks && result.status == Status::passed ? "" : result.message;
    const Check* check = find_check(result.check);
    const LineKey key{section, is_problem ? -static_cast<int>(result.status) : 0, check, message};
    Line& line = lines.try_emplace(key, Line{result, message}).first->second;
    if (line.nodes.empty() || line.nodes.back() != node) line.nodes.push_back(node);
    if (!is_problem) return;
    if (const Gpu* gpu = report.find_gpu(result.subject.gpu)) line.subjects.push_back(node + " " + gpu->title());
    if (!result.subject.port.empty()) line.subjects.push_back(node + " port " + result.subject.port);
}

std::string line_text(const Line& line) {
    constexpr std::size_t most_subjects = 4;
    std::string where = compress_hostlist(line.nodes);
    if (line.subjects.size() > most_subjects) {
        where += fmt::format(", {} times", line.subjects.size());
    } else if (!line.subjects.empty()) {
        where = join(line.subjects, ", ");
    }
    return check_line(line.first, line.message.empty() ? where : where + ": " + line.message);
}

std::string section_text(const Lines& lines, Section section) {
    std::string text;
    for (const auto& [key, line] : lines) {
        if (std::get<Section>(key) == section) text += line_text(line);
    }
    return text;
}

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

}  // namespace

std::string to_text(const StepReport& report) {
    Lines lines;
    for (int place = 0; place < std::ssize(report.facts.nodes); ++place) {
        const NodeFacts& node = report.facts.nodes[place];
        for (const auto& [task, own] : node.tasks) {
            for (const Result& result : own.report.results) add_result(result, node.name, own.report, lines);
        }
        if (report.across.contains(place)) add_result(report.across.at(place), node.name, {}, lines);
    }
    std::string across = section_text(lines, Section::across_nodes);
    for (int round = 0; round <= most_pair_rounds; ++round) across += round_text(report.facts.trials, round);
    const auto titled = [](const char* title, const std::string& text) { return text.empty() ? "" : title + text; };
    return titled("Problems\n", section_text(lines, Section::problems)) + titled("Across the nodes\n", across) +
           titled("On each node\n", section_text(lines, Section::own_checks)) + summary_of(report) + "\n";
}

}  // namespace gpuenv::health
