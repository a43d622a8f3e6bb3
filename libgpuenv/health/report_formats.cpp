#include "health/report_formats.hpp"

namespace gpuenv::health {
namespace {

std::string section(const Report& report, const std::string& heading, const std::string& gpu) {
    std::string text = printable(heading) + "\n";
    for (const Check& check : all_checks) {
        const Result* result = report.find(check.id, gpu);
        if (result == nullptr) continue;
        text += fmt::format("  {:8} {:17} {}\n", status_name(result->status), check.id, printable(result->message));
        if (result->status >= Status::warned) text += fmt::format("  {:26} next: {}\n", "", check.next_step);
    }
    return text;
}

}  // namespace

Json to_json(const Report& report) {
    Json gpus = Json::array();
    for (const Gpu& gpu : report.gpus) {
        gpus.push_back({{"gpu", gpu.label}, {"uuid", gpu.uuid}, {"name", gpu.name}, {"bus", gpu.bus}});
    }
    Json checks = Json::array();
    for (const Result& result : report.results) {
        checks.push_back({{"id", result.check},
                          {"gpu", or_null(result.gpu)},
                          {"status", status_name(result.status)},
                          {"message", result.message},
                          {"next_step", next_step(result)},
                          {"seconds", result.seconds},
                          {"measures", result.measures}});
    }
    const Exit verdict = report.verdict();
    const char* unfailed = verdict == Exit::fine ? "passed" : "unchecked";
    return {{"verdict", verdict == Exit::problem ? "failed" : unfailed},
            {"level", level_name(report.level)},
            {"seconds", report.seconds},
            {"gpus", gpus},
            {"checks", checks}};
}

std::string to_text(const Report& report) {
    std::string text = section(report, "Node", "");
    for (const Gpu& gpu : report.gpus)
        text += section(report, join(words(gpu.title() + " " + gpu.name), " "), gpu.label);
    return text + report.summary() + "\n";
}

}  // namespace gpuenv::health
