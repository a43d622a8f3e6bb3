#include "health/logbook/evidence.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {
namespace {

std::string shown(const Json& object, const char* key) {
    const Json value = object.value(key, Json());
    return value.is_string() ? printable(value.get<std::string>()) : "unknown";
}

std::string fact_lines(const Json& object, std::initializer_list<std::pair<const char*, const char*>> facts) {
    std::string text;
    for (const auto& [title, key] : facts) text += fmt::format("  {:15}{}\n", title, shown(object, key));
    return text;
}

/// A GPU's report also holds the node's results, which `is_of_gpu` leaves to the node's section.
std::string kept_report_lines(const Json& report, bool is_of_gpu) {
    const Json job = report.value("job", Json());
    std::string text = fmt::format("    {}  {} checks", shown(report, "time"), shown(report, "level"));
    if (!job.is_null()) text += ", job " + shown(report, "job");
    const Json& gpus = report.at("gpus");
    if (!gpus.empty()) text += ", driver " + shown(gpus.front(), "driver");
    text += '\n';
    for (const Json& check : report.at("checks")) {
        const std::string status = shown(check, "status");
        const bool has_gpu = !check.value("gpu", Json()).is_null();
        if ((status != "failed" && status != "warned") || (is_of_gpu && !has_gpu)) continue;
        const bool needs_number = has_gpu && (!is_of_gpu || !check.value("peer", Json()).is_null());
        std::string subject = needs_number ? fmt::format("GPU {}: ", shown(check, "gpu")) : "";
        if (!check.value("port", Json()).is_null()) subject = shown(check, "port") + ": ";
        text += fmt::format("      {:8} {:17} {}{}\n", status, shown(check, "id"), subject, shown(check, "message"));
    }
    return text;
}

std::string kept_lines(const Json& owner, bool is_of_gpu) {
    std::string text;
    if (!owner.at("reports").empty()) text += "  Reports with a failure or a warning\n";
    for (const Json& report : owner.at("reports")) text += kept_report_lines(report, is_of_gpu);
    if (!owner.at("xids").empty()) text += "  Kernel log\n";
    for (const Json& xid : owner.at("xids"))
        text += fmt::format("    {}  {}\n", shown(xid, "time"), shown(xid, "line"));
    return text;
}

std::string trend_lines(const Json& days) {
    if (days.empty()) return "";
    std::string text = fmt::format("  {:12}", "Trend");
    for (const TrendKind& kind : trend_kinds) text += fmt::format("{:>16}", kind.title);
    for (const Json& day : days) {
        text += "\n    " + shown(day, "date");
        for (const TrendKind& kind : trend_kinds) {
            text += fmt::format("{:>16}",
                                day.contains(kind.check) ? fmt::format("{}", day.at(kind.check).get<double>()) : "-");
        }
    }
    return text + '\n';
}

}  // namespace

std::string evidence_text(const Json& evidence) {
    std::string text = fmt::format("Node {}, at {}\n", shown(evidence, "node"), shown(evidence, "time"));
    text +=
        fact_lines(evidence.at("machine"),
                   {{"Vendor", "vendor"}, {"Product", "product"}, {"Serial number", "serial"}, {"Kernel", "kernel"}});
    text += fact_lines(evidence, {{"NVIDIA driver", "driver"}, {"gpuenv", "gpuenv"}});
    if (!evidence.at("drains").empty()) text += "  Drains\n";
    for (const Json& drain : evidence.at("drains")) {
        text += fmt::format("    {}  {}\n", shown(drain, "time"), shown(drain, "reason"));
        if (!drain.at("resumed").is_null()) text += fmt::format("    {}  back in service\n", shown(drain, "resumed"));
    }
    text += kept_lines(evidence, false);
    for (const Json& gpu : evidence.at("gpus")) {
        text += fmt::format("\nGPU {}: {}\n", shown(gpu, "gpu"), shown(gpu, "name"));
        text += fact_lines(gpu, {{"Serial number", "serial"},
                                 {"Part number", "part_number"},
                                 {"VBIOS", "vbios"},
                                 {"UUID", "uuid"},
                                 {"PCI address", "bus"},
                                 {"First seen", "first_seen"}});
        if (!gpu.at("left").is_null()) text += fact_lines(gpu, {{"Removed by", "left"}});
        const std::string kept = kept_lines(gpu, true);
        text += kept.empty() ? "  No failure, warning or Xid is recorded.\n" : kept;
        // Eight long tables would bury the one that matters.
        if (!kept.empty() || evidence.at("gpus").size() == 1) text += trend_lines(gpu.at("trend"));
    }
    return text;
}

}  // namespace gpuenv::health
