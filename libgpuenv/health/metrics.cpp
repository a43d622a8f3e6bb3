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

std::string history_metrics(const History& history) {
    std::string statuses = gauge_header("gpuenv_check_status", "1 for the status that a check last had, else 0.");
    std::string times = gauge_header("gpuenv_checked_timestamp_seconds", "When the GPU was last checked.");
    std::string speeds = gauge_header("gpuenv_bandwidth_bytes_per_second", "The latest healthy measurement.");
    for (const auto& [uuid, past] : history) {
        if (past.statuses.empty()) continue;
        const std::string gpu =
            uuid.starts_with(port_key_prefix)
                ? fmt::format(R"(gpu="node",model="",port={})", label_value(uuid.substr(port_key_prefix.size())))
                : fmt::format("gpu={},model={}", label_value(uuid), label_value(past.name));
        times += fmt::format("gpuenv_checked_timestamp_seconds{{{}}} {}\n", gpu, past.seen);
        for (const auto& [check, latest] : past.statuses) {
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

std::string logbook_metrics(const Logbook& logbook, bool is_drained) {
    std::string text = gauge_header("gpuenv_node_verdict", "1 for the node's verdict over all its GPUs, else 0.");
    for (const Exit verdict : {Exit::fine, Exit::problem, Exit::unchecked})
        text += fmt::format("gpuenv_node_verdict{{verdict=\"{}\"}} {:d}\n", verdict_name(verdict),
                            verdict == logbook.verdict());
    text += gauge_header("gpuenv_node_drained", "1 if the gate had the node drained at its last check, else 0.");
    text += fmt::format("gpuenv_node_drained {:d}\n", is_drained);
    text += gauge_header("gpuenv_recent_faults", "How many faults the GPU has had in the last 30 days.");
    for (const auto& [owner, condition] : logbook.conditions()) {
        text += fmt::format("gpuenv_recent_faults{{gpu={},model={}}} {}\n", label_value(owner),
                            label_value(owner == whole_node ? "" : logbook.gpus.at(owner).plate.name),
                            logbook.recent_faults(owner, logbook.checked));
    }
    return text;
}

}  // namespace

void remember_statuses(const Report& report, History& history) {
    history["node"].statuses.erase("present");
    // The gravest goes last, because a GPU has one status for all the pairs that it is in.
    std::vector<Result> results = report.results;
    std::ranges::stable_sort(results, {}, &Result::status);
    for (const Result& result : results) {
        const std::string key = history_key(result.subject, report);
        // A GPU that was not found has no UUID, so its absence goes in the node's history.
        if (key.empty() && result.check != "present") continue;
        GpuHistory& past = history[key.empty() ? "node" : key];
        const Gpu* gpu = key.empty() ? nullptr : report.find_gpu(result.subject.gpu);
        past.name = gpu == nullptr ? "" : gpu->name;
        past.seen = std::time(nullptr);
        past.statuses[result.check] = status_name(result.status);
    }
}

void forget_statuses_of_other_gpus(const Strings& uuids, History& history) {
    for (auto& [key, past] : history) {
        if ((key.starts_with("GPU-") || key.starts_with("MIG-")) && !contains(uuids, key)) past.statuses.clear();
    }
}

void write_metrics(const Path& state_dir, const Path& file, bool is_drained) {
    // Not the history's lock, which a file system that hangs would keep for ever.
    const Descriptor lock = take_lock(state_dir, "metrics.lock", Seconds(2));
    if (!lock) fail("cannot write {}: another gate has not finished writing it", printable(file.native()));
    replace_file(file, history_metrics(load_history(state_dir)) + logbook_metrics(load_logbook(state_dir), is_drained));
}

}  // namespace gpuenv::health
