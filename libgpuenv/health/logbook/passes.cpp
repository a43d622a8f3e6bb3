#include "health/logbook/passes.hpp"

namespace gpuenv::health {
namespace {

std::map<std::string, double> counters_of(const Gpu& gpu, const Report& report) {
    constexpr std::array counting{"ecc",      "ecc-rate",     "ecc-sram", "remap",
                                  "slowdown", "pcie-replays", "nvlink",   "nvlink-errors"};
    std::map<std::string, double> counters;
    for (const Result& result : report.results) {
        if (result.subject.gpu != gpu.label || !contains(counting, result.check)) continue;
        for (const auto& [name, value] : result.measures) {
            const bool is_own_total =
                !name.ends_with(rise_under_load) && name != seconds_under_load && !name.starts_with("siblings");
            if (is_own_total && value != 0) counters[result.check + " " + name] = value;
        }
    }
    return counters;
}

/// A warning of a passive check does not count, because a prolog gives that again.
bool has_trouble(const Gpu& gpu, const Report& report) {
    return has_any(report.results, [&](const Result& result) {
        const bool is_involved =
            result.subject.gpu.empty() || result.subject.gpu == gpu.label || result.subject.peer == gpu.label;
        return is_involved && (result.status == Status::failed ||
                               (result.status == Status::warned && find_check(result.check)->level > Level::passive));
    });
}

}  // namespace

bool could_stand_in(const Pass& pass, const Plan& plan, const Moment& now) {
    return !pass.by.empty() && pass.moment.boot == now.boot &&
           now.since_boot - pass.moment.since_boot < plan.may_reuse_pass.count() && pass.level >= plan.level &&
           !has_any(pass.left_out, [&](const std::string& check) { return plan.request.wants(check); });
}

bool is_unchanged_since(const Pass& pass, const Gpu& gpu, const CheckResults& results) {
    const Report& report = results.report;
    const auto is_new = [&](const Xid& xid) { return xid.bus == gpu.bus && xid.position > pass.log_position; };
    const bool has_xid =
        results.log && (has_any(results.log->xids, is_new) || results.log->first_position > pass.log_position + 1);
    return !has_xid && !has_trouble(gpu, report) && report.has_status("processes", gpu.label, Status::passed) &&
           counters_of(gpu, report) == pass.counters;
}

std::string describe(const Pass& pass) {
    return fmt::format("it passed in {}, at {}, and no job has had it since", pass.by, utc_time(pass.time));
}

void enter_passes(const CheckResults& results, const Plan& plan, const std::string& by, bool starts_job,
                  Logbook& logbook) {
    const Report& report = results.report;
    Strings left_out;
    for (const auto& entry : plan.skip_reasons) left_out.push_back(entry.first);
    for (const Gpu& gpu : report.gpus) {
        if (gpu.uuid.empty()) continue;
        Pass& pass = logbook.passes[gpu.uuid];
        const bool has_passed =
            report.verdict() == Exit::fine && report.has_status("context", gpu.label, Status::passed);
        if (starts_job || has_trouble(gpu, report)) {
            pass = {.last_spoiled = logbook.sequence + 1};
        } else if (has_passed && !by.empty() && pass.last_spoiled <= results.logbook_sequence) {
            // Otherwise a job has come while these checks ran.
            pass = {.last_spoiled = pass.last_spoiled,
                    .by = by,
                    .time = report.time,
                    .moment = Moment::now(),
                    .level = report.level,
                    .left_out = left_out,
                    .log_position = results.log_end(),
                    .counters = counters_of(gpu, report)};
        }
    }
    if (results.uuids)
        std::erase_if(logbook.passes, [&](const auto& entry) { return !contains(*results.uuids, entry.first); });
}

}  // namespace gpuenv::health
