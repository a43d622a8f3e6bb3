#include "health/report_formats.hpp"

#include "base/calendar.hpp"
#include "health/problem_list.hpp"

namespace gpuenv::health {
namespace {

/// The results for one GPU, or else for the node and its ports.
std::string section(const Report& report, const std::string& heading, const std::string& gpu) {
    std::string text = printable(heading) + "\n";
    for (const Check& check : all_checks) {
        for (const Result& result : report.results) {
            if (result.check != check.id || result.subject.gpu != gpu) continue;
            const std::string port = result.subject.port.empty() ? "" : result.subject.port + ": ";
            text += check_line(result, port + result.message);
        }
    }
    return text;
}

const char* kind_name(const Subject& subject) {
    if (!subject.port.empty()) return "port";
    if (!subject.peer.empty()) return "pair";
    return subject.gpu.empty() ? "node" : "gpu";
}

}  // namespace

const char* verdict_name(Exit verdict) {
    if (verdict == Exit::problem) return "failed";
    return verdict == Exit::fine ? "passed" : "unchecked";
}

std::string check_line(const Result& result, const std::string& message) {
    const std::string line =
        fmt::format("  {:8} {:17} {}\n", status_name(result.status), result.check, printable(message));
    return result.status >= Status::warned ? line + fmt::format("  {:26} next: {}\n", "", next_step(result)) : line;
}

Json to_json(const Report& report) {
    Json gpus = Json::array();
    for (const Gpu& gpu : report.gpus) {
        gpus.push_back({{"gpu", gpu.label},
                        {"uuid", gpu.uuid},
                        {"name", gpu.name},
                        {"bus", gpu.bus},
                        {"serial", or_null(gpu.serial)},
                        {"part_number", or_null(gpu.part_number)},
                        {"vbios", or_null(gpu.vbios)},
                        {"driver", or_null(gpu.driver)}});
    }
    Json checks = Json::array();
    for (const Result& result : report.results) {
        checks.push_back({{"id", result.check},
                          {"subject", kind_name(result.subject)},
                          {"gpu", or_null(result.subject.gpu)},
                          {"peer", or_null(result.subject.peer)},
                          {"port", or_null(result.subject.port)},
                          {"status", status_name(result.status)},
                          {"could_not_run", result.could_not_run()},
                          {"message", result.message},
                          {"next_step", next_step(result)},
                          {"started_s", result.started < 0 ? Json() : Json(result.started)},
                          {"seconds", result.seconds},
                          {"measures", result.measures}});
    }
    return {{"verdict", verdict_name(report.verdict())},
            {"node", report.node},
            {"time", utc_time(report.time)},
            {"job", or_null(report.job)},
            {"level", level_name(report.level)},
            {"seconds", report.seconds},
            {"gpus", gpus},
            {"checks", checks}};
}

std::string to_text(const Report& report) {
    std::string text = section(report, report.node.empty() ? "Node" : "Node " + report.node, "");
    for (const Gpu& gpu : report.gpus)
        text += section(report, join(words(gpu.title() + " " + gpu.name), " "), gpu.label);
    return text + report.summary() + "\n";
}

std::string to_short_text(const Report& report) {
    ProblemList problems;
    for (const Result& result : report.results) problems.add(result, report, "");
    Strings models;
    for (const Gpu& gpu : report.gpus) {
        if (!gpu.name.empty()) push_unique(models, gpu.name);
    }
    const std::string what =
        fmt::format("Node {}: {} GPU{}{}; --verbose lists every check", report.node, report.gpus.size(),
                    report.gpus.size() == 1 ? "" : "s", models.empty() ? "" : " (" + join(models, ", ") + ")");
    return problems.text() + printable(what) + "\n" + report.summary() + "\n";
}

}  // namespace gpuenv::health
