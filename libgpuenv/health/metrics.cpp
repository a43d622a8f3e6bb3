#include "health/metrics.hpp"

#include <ctime>

#include "health/logbook/logbook.hpp"
#include "health/report_formats.hpp"
#include "health/state_directory.hpp"

namespace gpuenv::health {
namespace {

std::string label_value(std::string_view text) {
    std::string escaped = "\"";
    for (const char c : printable(text)) escaped += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return escaped + '"';
}

std::string gauge_header(std::string_view name, std::string_view help) {
    return fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
}

/// A failure stands until its check passes, even if later runs have skipped that check.
TextMap statuses_now(const std::string& key, const Logbook& logbook) {
    TextMap statuses = logbook.statuses.at(key).by_check;
    const auto conditions = logbook.conditions();
    if (!conditions.contains(key)) return statuses;
    for (const auto& [name, finding] : conditions.at(key)->findings) {
        if (finding.status == Status::failed || name == "state") statuses[finding.check] = status_name(finding.status);
    }
    return statuses;
}

std::string check_metrics(const Logbook& logbook, const History& history) {
    std::string statuses = gauge_header("gpuenv_check_status", "1 for the status that a check last had, else 0.");
    std::string times = gauge_header("gpuenv_checked_timestamp_seconds", "When the GPU was last checked.");
    std::string speeds = gauge_header("gpuenv_bandwidth_bytes_per_second", "The latest healthy measurement.");
    for (const auto& [uuid, last] : logbook.statuses) {
        const GpuHistory& past = history_of(history, uuid);
        const std::string& model = logbook.gpus.contains(uuid) ? logbook.gpus.at(uuid).plate.name : past.name;
        const std::string gpu =
            uuid.starts_with(port_key_prefix)
                ? fmt::format(R"(gpu="node",model="",port={})", label_value(uuid.substr(port_key_prefix.size())))
                : fmt::format("gpu={},model={}", label_value(uuid), label_value(model));
        times += fmt::format("gpuenv_checked_timestamp_seconds{{{}}} {}\n", gpu, last.time);
        for (const auto& [check, latest] : statuses_now(uuid, logbook)) {
            for (const Status status : {Status::passed, Status::skipped, Status::warned, Status::failed}) {
                statuses += fmt::format("gpuenv_check_status{{{},check={},status=\"{}\"}} {:d}\n", gpu,
                                        label_value(check), status_name(status), latest == status_name(status));
            }
        }
        for (const auto& [kind, samples] : past.usual) {
            const Strings parts = words(kind);  // The check, the measure, and perhaps a PCI address.
            if (parts.size() < 2 || parts[1] != "gb_per_s" || samples.empty()) continue;
            speeds +=
                fmt::format("gpuenv_bandwidth_bytes_per_second{{{},check={},bus={}}} {:.0f}\n", gpu,
                            label_value(parts[0]), label_value(parts.size() > 2 ? parts[2] : ""), samples.back() * 1e9);
        }
    }
    return statuses + times + speeds;
}

std::string node_metrics(const Logbook& logbook) {
    std::string text = gauge_header("gpuenv_node_verdict", "1 for the node's verdict over all its GPUs, else 0.");
    for (const Exit verdict : {Exit::fine, Exit::problem, Exit::unchecked})
        text += fmt::format("gpuenv_node_verdict{{verdict=\"{}\"}} {:d}\n", verdict_name(verdict),
                            verdict == logbook.verdict());
    text += gauge_header("gpuenv_node_drained", "1 if the gate had the node drained at its last check, else 0.");
    text += fmt::format("gpuenv_node_drained {:d}\n", logbook.is_drained);
    text += gauge_header("gpuenv_recent_faults", "How many faults the GPU has had in the last 30 days.");
    for (const auto& [owner, condition] : logbook.conditions()) {
        text += fmt::format("gpuenv_recent_faults{{gpu={},model={}}} {}\n", label_value(owner),
                            label_value(owner == whole_node ? "" : logbook.gpus.at(owner).plate.name),
                            logbook.recent_faults(owner, logbook.checked));
    }
    return text;
}

}  // namespace

void enter_statuses(const CheckResults& results, Logbook& logbook) {
    const Report& report = results.report;
    for (const char* check : {"present", "state"}) logbook.statuses[whole_node].by_check.erase(check);
    // The gravest goes last, because a GPU has one status for all the pairs that it is in.
    std::vector<Result> sorted = report.results;
    std::ranges::stable_sort(sorted, {}, &Result::status);
    for (const Result& result : sorted) {
        const std::string key = history_key(result.subject, report);
        // A GPU that was not found has no UUID, so its absence counts as the node's.
        if ((key.empty() && result.check != "present") || result.cause == Reason::reused) continue;
        LastStatuses& last = logbook.statuses[key.empty() ? whole_node : key];
        last.time = report.time;
        last.by_check[result.check] = status_name(result.status);
    }
    std::erase_if(logbook.statuses, [&](const auto& entry) {
        return results.uuids && starts_with_any(entry.first, std::array{"GPU-", "MIG-"}) &&
               !contains(*results.uuids, entry.first);
    });
}

std::string metrics_text(const Logbook& logbook, const History& history) {
    return check_metrics(logbook, history) + node_metrics(logbook);
}

}  // namespace gpuenv::health
