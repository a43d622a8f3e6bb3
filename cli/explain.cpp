#include <unistd.h>

#include "command.hpp"
#include "explain/explanation.hpp"
#include "explain/job_reading.hpp"

namespace gpuenv::cli {
namespace {

std::string headline_of(const Json& report) {
    const TextMap subjects{{"environment", "the software environment"},
                           {"program", "the program"},
                           {"resources", "the job's resources"},
                           {"gpu", "a GPU or its driver"},
                           {"network", "the network"}};
    const std::string blame = report["blame"];
    if (blame == "none")
        return fmt::format("No sign of a failure in {} lines of output. [none]", report.value("lines", 0UL));
    if (blame == "unknown") return "The cause is unknown. [unknown]";
    return fmt::format("The cause lies in {}. {} [{}]", subjects.at(blame),
                       report["confirmed"] == true ? "This is confirmed." : "This is a guess from the log.", blame);
}

/// "slurm-12.out:40, rank 3, node gpu7, 64 times"
std::string place_of(const Json& finding) {
    Strings parts;
    if (!finding["file"].is_null())
        parts.push_back(fmt::format("{}:{}", finding.value("file", ""), finding.value("line_number", 0UL)));
    if (!finding["rank"].is_null()) parts.push_back(fmt::format("rank {}", finding.value("rank", 0)));
    if (!finding["node"].is_null()) parts.push_back("node " + finding.value("node", ""));
    if (finding["count"] > 1) parts.push_back(fmt::format("first of {} such lines", finding.value("count", 0UL)));
    return join(parts, ", ");
}

void print_array(const Json& array) {
    constexpr std::size_t widest_list = 60;
    print_line(fmt::format("Array {}: {}", array.value("job", ""), explain::states_text(array["states"])));
    for (const Json& cause : array["causes"]) {
        fmt::print("\n");
        print_line(fmt::format("{} {}: {} [{}]", cause.value("count", 0UL), cause["count"] == 1 ? "task" : "tasks",
                               cause.value("message", ""), cause.value("id", "")));
        print_line("  tasks: " + excerpt(cause.value("tasks", ""), widest_list));
        if (const std::string line = cause["line"]; !line.empty()) print_line("  > " + line);
        if (cause["example"] != array["job"]) print_line("  more: gpuenv explain " + cause.value("example", ""));
    }
    if (!array["not_read"].is_null()) {
        fmt::print("\nThe logs of these tasks were too many, too large or unreadable: {}\n",
                   excerpt(array.value("not_read", ""), widest_list));
    }
    fmt::print("\n");
}

void print_explanation(const Json& report) {
    const TextMap labels{{"error", report["blame"] == "unknown" ? "first sign" : "first cause"},
                         {"warning", "warning"},
                         {"note", "probably a result"}};
    print_line(headline_of(report));
    for (const Json& finding : report["findings"]) {
        fmt::print("\n");
        print_line(fmt::format("{}: {} [{}]", labels.at(finding["severity"]), finding.value("message", ""),
                               finding.value("id", "")));
        for (const auto& [label, text] :
             {std::pair{"at:", place_of(finding)}, {">", finding["line"]}, {"fix:", finding["fix"]}}) {
            if (!text.empty()) print_line(fmt::format("  {} {}", label, text));
        }
    }
    if (!report["checked"].empty()) fmt::print("\nChecked:\n");
    for (const std::string& line : report["checked"].get<Strings>()) print_line("  " + line);
}

void run_explain(Invocation& invocation) {
    if (invocation.name.empty() && isatty(STDIN_FILENO) == 1)
        refuse("give a job's id or its output file; `gpuenv job` lists your recent jobs");
    const auto [report, status] = explain::explain_failure(invocation.name.empty() ? "-" : invocation.name,
                                                           invocation.config_path(), invocation.environment);
    invocation.status = status;
    if (invocation.json) return print_json(report);
    if (!report["array"].is_null()) print_array(report["array"]);
    // The user did not name this job.
    if (!report["array"].is_null() || invocation.name == "last") {
        print_line(fmt::format("{} {}, {}:", report["array"].is_null() ? "Job" : "Task", report.value("job", ""),
                               quote(report["name"].is_null() ? "" : report.value("name", ""))));
    }
    print_explanation(report);
}

}  // namespace

void add_explain(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "explain", "Say why a job failed, and what to do next",
                                    {"gpuenv explain 1234", "gpuenv explain last", "gpuenv explain slurm-1234.out",
                                     "zcat old.log.gz | gpuenv explain -"});
    command.add_option("JOB", invocation.name, "A job's id, last, its output file, or - for standard input");
    add_json_flag(command, invocation);
    command.callback([&] { run_explain(invocation); });
}

}  // namespace gpuenv::cli
