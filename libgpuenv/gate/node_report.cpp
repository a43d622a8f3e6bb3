#include "gate/node_report.hpp"

#include "health/logbook/logbook_json.hpp"
#include "health/report_formats.hpp"

namespace gpuenv::gate {

GPUENV_STORED_TYPE(Standing, ("findings", "unchecked"), findings, unchecked, faults, breakdowns)
GPUENV_STORED_TYPE(GpuReport, ("standing"), number, uuid, name, serial, is_checked, standing, bandwidth, gflops,
                   bandwidth_trend)

struct ReportFile : NodeReport {
    std::string verdict{};  ///< By name, in place of the report's own.
    int version = stored_format;
};
GPUENV_STORED_TYPE(ReportFile, ("version", "node", "time", "standing", "gpus"), version, node, time, verdict, gpuenv,
                   driver, config, gate_action, standing, gpus, job_faults)

namespace {

Standing standing_of(const std::string& owner, const health::Condition& condition, const health::Logbook& logbook) {
    Standing standing{.unchecked = condition.unchecked.text,
                      .faults = logbook.recent_faults(owner, logbook.checked),
                      .breakdowns = condition.breakdowns};
    for (const auto& entry : condition.findings) standing.findings.push_back(entry.second);
    std::ranges::stable_sort(standing.findings, std::greater(), &health::StandingResult::status);
    std::erase_if(standing.breakdowns, [&](UnixTime time) { return time <= logbook.checked - health::offence_memory; });
    return standing;
}

health::Trend recent_trend(const health::BoardLog& board, const std::string& check, UnixTime now) {
    health::Trend recent;
    if (!board.trends.contains(check)) return recent;
    const auto& [days, values] = board.trends.at(check);
    for (std::size_t at = 0; at < std::min(days.size(), values.size()); ++at) {
        if (days[at] <= (now - health::offence_memory) / one_day) continue;
        recent.days.push_back(days[at]);
        recent.values.push_back(values[at]);
    }
    return recent;
}

double last_of(const health::Trend& trend) {
    return trend.values.empty() ? 0 : trend.values.back();
}

/// The messages hold counts and speeds, which differ each time.
bool is_same_standing(const Standing& left, const Standing& right) {
    const auto is_same = [](const health::StandingResult& one, const health::StandingResult& other) {
        return one.check == other.check && one.status == other.status;
    };
    return left.faults == right.faults && left.unchecked.empty() == right.unchecked.empty() &&
           std::ranges::equal(left.findings, right.findings, is_same);
}

bool is_same_gpu(const GpuReport& left, const GpuReport& right) {
    const auto is_near = [](double one, double other) { return std::abs(one - other) <= 0.1 * std::max(one, other); };
    return left.uuid == right.uuid && left.is_checked == right.is_checked &&
           is_same_standing(left.standing, right.standing) && is_near(left.bandwidth, right.bandwidth) &&
           is_near(left.gflops, right.gflops);
}

bool is_possible(const GpuReport& gpu) {
    const auto is_speed = [](double value) { return value >= 0 && value < 1e12; };
    const auto& [days, values] = gpu.bandwidth_trend;
    return is_speed(gpu.bandwidth) && is_speed(gpu.gflops) && days.size() == values.size() &&
           std::ranges::all_of(values, is_speed);
}

}  // namespace

NodeReport report_from(const health::Logbook& logbook, const std::string& node, const std::string& config) {
    NodeReport report{.node = node,
                      .time = logbook.checked,
                      .verdict = logbook.verdict(),
                      .gpuenv = GPUENV_VERSION,
                      .driver = logbook.driver,
                      .config = config,
                      .gate_action = logbook.gate_action,
                      .standing = standing_of(health::whole_node, logbook.node, logbook),
                      .job_faults = logbook.job_faults};
    for (const std::string& uuid : logbook.in_slot_order()) {
        const health::BoardLog& board = logbook.gpus.at(uuid);
        if (board.left != 0) continue;
        const health::Trend bandwidth = recent_trend(board, "memory-bandwidth", logbook.checked);
        report.gpus.push_back({.number = board.plate.number,
                               .uuid = uuid,
                               .name = board.plate.name,
                               .serial = board.plate.serial,
                               .is_checked = board.checked != 0,
                               .standing = standing_of(uuid, board.condition, logbook),
                               .bandwidth = last_of(bandwidth),
                               .gflops = last_of(recent_trend(board, "sm-speed", logbook.checked)),
                               .bandwidth_trend = bandwidth});
    }
    return report;
}

bool is_news(const NodeReport& now, const NodeReport& before) {
    const auto labels = [](const NodeReport& report) {
        return std::tie(report.node, report.verdict, report.gpuenv, report.driver, report.config, report.gate_action);
    };
    return labels(now) != labels(before) || !is_same_standing(now.standing, before.standing) ||
           !std::ranges::equal(now.gpus, before.gpus, is_same_gpu) ||
           !std::ranges::equal(now.job_faults, before.job_faults, {}, &health::JobFault::job, &health::JobFault::job);
}

std::string encode(const NodeReport& report) {
    return json_text(nlohmann::json(ReportFile{report, health::verdict_name(report.verdict)})) + "\n";
}

NodeReport decode_node_report(std::string_view text) {
    auto file = decode_stored<ReportFile>(text);
    NodeReport& report = file;
    for (const Exit verdict : {Exit::fine, Exit::problem}) {
        if (file.verdict == health::verdict_name(verdict)) report.verdict = verdict;
    }
    if (report.time <= 0 || !std::ranges::all_of(report.gpus, is_possible)) fail("it holds an impossible value");
    return std::move(report);
}

}  // namespace gpuenv::gate
