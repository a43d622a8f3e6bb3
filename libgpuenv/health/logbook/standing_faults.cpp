#include "health/logbook/standing_faults.hpp"

#include "health/logbook/entry.hpp"

namespace gpuenv::health {
namespace {

/// `gpu` is null for the node.
bool is_cured(const Check& check, const StandingFault& fault, const Condition& condition, const Gpu* gpu,
              const CheckResults& results) {
    if (!check.policy.reset_cures) return false;
    if (fault.boot != results.time.boot) return true;
    if (gpu == nullptr) return false;
    const auto shows_a_reset = [&](const auto& entry) {
        const Check* other = find_check(entry.first);
        return other != nullptr && other->policy.passes_only_after_a_reset() && entry.second.status == Status::failed &&
               results.report.has_status(other->id, gpu->label, Status::passed);
    };
    return has_any(condition.findings, shows_a_reset) ||
           (results.log && has_recovered(*results.log, gpu->bus, fault.log_position));
}

void add_faults_of(const std::string& owner, const Condition& condition, const Gpu* gpu, const Plan& plan,
                   CheckResults& results) {
    const std::string label = gpu == nullptr ? "" : gpu->label;
    for (const auto& [id, fault] : condition.undrained) {
        const Check* check = find_check(id);
        if (check == nullptr || is_listed(plan.turned_off, *check)) continue;
        if (is_cured(*check, fault, condition, gpu, results)) {
            results.cured.emplace(owner, id);
        } else if (!results.report.has_status(id, label, Status::failed)) {
            const std::string message =
                fmt::format("{} (found at {} by an earlier check)", fault.message, utc_time(fault.time));
            results.report.put(Result{id, {label}, Status::failed, message}.because(Reason::own_hardware));
        }
    }
}

/// Whoever repairs a GPU also resets it. Its number may differ between a job and the node, so its UUID counts.
bool is_covered_by(const std::string& reason, const Result& failure, const Report& report) {
    const bool names_check = mentions(reason, failure.check + ": ");
    const Gpu* gpu = report.find_gpu(failure.subject.gpu);
    if (gpu == nullptr) return names_check;
    const std::string title = gpu->title();
    const bool names_gpu = mentions(reason, gpu->uuid.empty() ? title + " " : title.substr(title.find('(')));
    return names_gpu && (names_check || find_check(failure.check)->policy.reset_cures);
}

Condition& condition_of(const std::string& owner, Logbook& logbook) {
    return logbook.gpus.contains(owner) ? logbook.gpus.at(owner).condition : logbook.node;
}

}  // namespace

bool lies_in_own_hardware(const Result& failure) {
    return failure.cause == Reason::other ? find_check(failure.check)->policy.own_hardware
                                          : failure.cause == Reason::own_hardware;
}

void add_standing_faults(const Logbook& logbook, const Plan& plan, CheckResults& results) {
    for (const Gpu& gpu : results.report.gpus) {
        const std::string owner = results.board_of(gpu);
        if (logbook.gpus.contains(owner)) add_faults_of(owner, logbook.gpus.at(owner).condition, &gpu, plan, results);
    }
    add_faults_of(whole_node, logbook.node, nullptr, plan, results);
}

void enter_standing_faults(const CheckResults& results, Settlement settlement, const std::string& reason,
                           Logbook& logbook) {
    const Report& report = results.report;
    for (const auto& [owner, check] : results.cured) condition_of(owner, logbook).undrained.erase(check);
    for (const auto& [bus, excused] : results.excused) logbook.judged_to[bus].excused = excused;
    if (settlement == Settlement::none) return;
    for (const Result& failure : report.with_status(Status::failed)) {
        const Check& check = *find_check(failure.check);
        // What the driver reports of a GPU, it reports again.
        const bool may_not_come_again =
            check.policy.reports_events ||
            (check.level > Level::passive && !check.policy.reset_cures && lies_in_own_hardware(failure));
        const bool is_settled =
            settlement == Settlement::settled && (reason.empty() || is_covered_by(reason, failure, report));
        for (const std::string& owner : owners_of(failure, results, logbook)) {
            auto& undrained = condition_of(owner, logbook).undrained;
            if (is_settled) undrained.erase(failure.check);
            if (!is_settled && may_not_come_again)
                undrained.try_emplace(failure.check, StandingFault{.message = failure.message,
                                                                   .time = report.time,
                                                                   .boot = results.time.boot,
                                                                   .log_position = results.log_end()});
        }
    }
    if (!results.log) return;
    for (const Gpu& gpu : report.gpus) {
        if (!gpu.bus.empty()) mark_as_read(*results.log, logbook.judged_to[gpu.bus]);
    }
    if (results.has_judged_sxids) mark_as_read(*results.log, logbook.judged_to[whole_node]);
}

}  // namespace gpuenv::health
