#include "doctor_text.hpp"

#include <fmt/color.h>
#include <unistd.h>

#include "base/files.hpp"
#include "command.hpp"

namespace gpuenv::cli {
namespace {

std::string text_in(const Json& object, const char* key, const std::string& fallback = "") {
    return object.is_object() && object.contains(key) && object[key].is_string() ? object[key].get<std::string>()
                                                                                 : fallback;
}

/// For reading only. A fix keeps its whole paths, so that it can be pasted.
std::string shortened(std::string text, const Json& report) {
    // Those of other directories, such as ~/.local, stay whole, because there the place is the point.
    const std::string own = Path(text_in(report["python"], "path")).parent_path().parent_path() / "lib";
    for (const std::string& directory : report["package_directories"].get<Strings>()) {
        const std::string start = directory + "/";
        const std::string name = Path(directory).filename() / "";
        for (std::size_t at = 0; directory.starts_with(own) && (at = text.find(start, at)) != std::string::npos;
             at += name.size())
            text.replace(at, start.size(), name);
    }
    return text;
}

std::string verdict_of(const Json& report) {
    Strings counts;
    for (const char* severity : {"error", "warning"}) {
        const auto count = std::count_if(report["findings"].begin(), report["findings"].end(),
                                         [&](const Json& finding) { return finding["severity"] == severity; });
        if (count > 0) counts.push_back(fmt::format("{} {}{}", count, severity, count == 1 ? "" : "s"));
    }
    if (report["verdict"] == "unchecked" && report.contains("command"))
        return "The command was not seen to work on a GPU.";
    if (report["verdict"] == "unchecked")
        return report["frameworks"].empty() && counts.empty() && !report.contains("script")
                   ? "Nothing was checked."
                   : "Not everything was checked.";
    if (counts.empty()) return "No problem found.";
    if (!text_in(report, "option").empty())
        return fmt::format("This {} work on only some of the nodes: {}.",
                           report["verdict"] == "failed" ? "will" : "may", join(counts, " and "));
    return fmt::format("{}: {}.", report["verdict"] == "failed" ? "This will not work" : "This may not work",
                       join(counts, " and "));
}

void print_row(const std::string& label, Strings parts) {
    std::erase(parts, "");
    fmt::print("{:11} {}\n", label, printable(join(parts, "  ")));
}

void print_script(const Json& report) {
    print_row("Script", {report["script"]});
    if (!report["partition"].is_null()) print_row("Partition", {report["partition"]});
    if (!report["modules"].empty()) print_row("Modules", {join(report["modules"], " ")});
    for (const Json& program : report["programs"])
        print_row("Starts",
                  {program["path"], fmt::format("({}, line {})", text_in(program, "file"), program.value("line", 0))});
}

void print_summary(const Json& report) {
    const Json& python = report["python"];
    if (python.is_null()) print_row("Program", {report["program"]});
    if (!python.is_null())
        print_row("Python", {text_in(python, "version"), text_in(python, "kind"), text_in(python, "path")});
    if (!report["profile"].is_null()) print_row("Profile", {report["profile"]});
    for (const Json& framework : report["frameworks"]) {
        const std::string cuda = text_in(framework, "cuda");
        print_row(framework["name"], {text_in(framework, "version"), cuda.empty() ? "" : "CUDA " + cuda,
                                      join(framework["architectures"], " ")});
        for (const Json& library : framework["libraries"]) {
            print_row("  " + text_in(library, "name"), {text_in(library, "version"), shortened(library["path"], report),
                                                        "(" + text_in(library, "why") + ")"});
            for (const Json& copy : library.value("not_used", Json::array())) {
                print_row("  not used", {text_in(copy, "version"), shortened(copy["path"], report),
                                         fmt::format("(the {}'s NCCL)", text_in(copy, "from"))});
            }
        }
    }
    for (const char* compiler : {"nvcc", "gcc"}) {
        print_row(compiler, {text_in(report[compiler], "version"), text_in(report[compiler], "path", "none")});
    }
    print_row("Driver", {text_in(report, "driver", "unknown")});
    const Strings archs = report["gpu"]["architectures"];
    print_row("GPU", {archs.empty() ? "unknown" : join(archs, " "), text_in(report["gpu"], "name")});
}

void print_run(const Json& run) {
    fmt::print("\n");
    print_row("Ran", {run["name"], text_in(run, "version"), text_in(run, "path")});
    for (const Json& library : run["mapped"]) print_row("  mapped", {library});
    print_row("  GPUs", {std::to_string(run["gpus"].size()), join(run["gpus"], ", ")});
    print_row("  computed", {text_in(run, "computed", "nothing")});
}

/// One line for each partition or kind of node, with its gravest finding.
void print_results(const Json& results) {
    const bool has_kinds = has_any(results, [](const Json& one) { return one.contains("kind"); });
    std::vector<Strings> rows{{"PARTITION", "NODES", "GPU", "DRIVER", "RESULT"}};
    for (const Json& one : results) {
        const Strings archs = one["gpu"]["architectures"];
        const Json& findings = one["findings"];
        const bool is_clean = findings.empty() || (findings[0]["severity"] == "note" && !archs.empty());
        const std::string nodes =
            text_in(one, "nodes").empty() ? text_in(one, "kind", "all") : excerpt(text_in(one, "nodes"), 40);
        rows.push_back({text_in(one, "partition"), nodes, archs.empty() ? "unknown" : join(archs, ","),
                        text_in(one, "driver", "unknown"),
                        verdict_of(one) + (is_clean ? "" : " " + shortened(text_in(findings[0], "message"), one))});
    }
    for (Strings& row : rows) {
        if (!has_kinds) row.erase(row.begin() + 1);
    }
    print_table(rows);
}

}  // namespace

void print_doctor_report(const Json& report, const Environment& environment) {
    const bool in_colour = isatty(STDOUT_FILENO) == 1 && text_of(environment, "NO_COLOR").empty() &&
                           text_of(environment, "TERM") != "dumb";
    const auto style = [&](fmt::text_style wanted) { return in_colour ? wanted : fmt::text_style(); };
    const std::map<std::string, fmt::terminal_color> colours{{"error", fmt::terminal_color::red},
                                                             {"warning", fmt::terminal_color::yellow},
                                                             {"note", fmt::terminal_color::cyan}};
    fmt::print(style(fmt::emphasis::bold), "{}\n", verdict_of(report));
    const std::string checked = text_in(report, "checked");
    const bool is_clean = !has_any(report["findings"], [](const Json& one) { return one["severity"] != "note"; });
    if (report["verdict"] == "passed" && is_clean && !checked.empty()) fmt::print("{}\n", printable(checked));
    for (const Json& finding : report["findings"]) {
        const std::string severity = finding["severity"];
        fmt::print(style(fmt::fg(colours.at(severity))), "\n{}", severity);
        fmt::print(": {} [{}]\n", printable(shortened(text_in(finding, "message"), report)), text_in(finding, "id"));
        if (!text_in(finding, "fix").empty()) fmt::print("  fix: {}\n", printable(text_in(finding, "fix")));
    }
    fmt::print("\n");
    if (report.contains("script")) print_script(report);
    report.contains("kinds")     ? print_results(report["kinds"])
    : report.contains("program") ? print_summary(report)
                                 : void();
    for (const Json& run : report.value("runs", Json::array())) print_run(run);
}

void print_partition_table(const Json& report) {
    Json rows = Json::array();
    for (const Json& one : report["partitions"]) {
        for (const Json& row : one.value("kinds", Json::array({one}))) rows.push_back(row);
    }
    print_results(rows);
}

}  // namespace gpuenv::cli
