#include "health/logbook/logbook_update.hpp"

#include "health/logbook/entry.hpp"
#include "health/logbook/evidence.hpp"
#include "health/logbook/kernel_lines.hpp"
#include "health/logbook/passes.hpp"
#include "health/logbook/spare.hpp"
#include "health/metrics.hpp"

namespace gpuenv::health {
namespace {

constexpr std::size_t former_gpus_kept = 16;
constexpr std::size_t jobs_kept_for_a_gpu = 32;
constexpr std::size_t job_faults_kept = 16;

void forget_oldest_former_gpus(Logbook& logbook, const Path& state_dir) {
    std::multimap<UnixTime, std::string> former;
    for (const auto& [uuid, board] : logbook.gpus) {
        if (board.left != 0) former.emplace(board.left, uuid);
    }
    for (; former.size() > former_gpus_kept; former.erase(former.begin())) {
        logbook.gpus.erase(former.begin()->second);
        std::filesystem::remove_all(evidence_directory(state_dir, former.begin()->second));
    }
}

void enter_action(const GateAction& action, const CheckResults& results, Logbook& logbook) {
    for (Drain& drain : logbook.drains) {
        if (drain.resumed == 0 && drain.time <= action.in_service_at) drain.resumed = results.report.time;
        if (drain.resumed == 0 && action.has_tried_to_resume) drain.tried = results.report.time;
    }
    if (!action.drain_reason.empty()) enter_drain(action.drain_reason, results, logbook);
    if (!action.why_not_drained.empty() || action.is_drained.value_or(false) || logbook.verdict() != Exit::problem)
        logbook.gate_action = action.why_not_drained;
    logbook.is_drained = action.is_drained.value_or(logbook.is_drained);
}

void enter_jobs(const GateAction& action, const CheckResults& results, Logbook& logbook) {
    const std::string& job = results.report.job;
    if (action.occasion == Occasion::prolog) {
        // A requeued job may have been here before.
        std::erase_if(logbook.job_faults, [&](const JobFault& fault) { return fault.job == job; });
        for (auto& entry : logbook.gpus) {
            std::erase(entry.second.jobs, job);
            if (has_any(results.report.gpus, [&](const Gpu& gpu) { return results.board_of(gpu) == entry.first; }))
                push_bounded(entry.second.jobs, job, jobs_kept_for_a_gpu);
        }
    }
    for (const JobFault& fault : action.job_faults) push_bounded(logbook.job_faults, fault, job_faults_kept);
}

void enter_all(const CheckResults& results, const Plan& plan, const GateAction& action, Logbook& logbook) {
    logbook.node.findings.erase("state");
    enter_run(results, plan, logbook);
    enter_standing_faults(results, action.settlement, action.reason_in_force, logbook);
    enter_statuses(results, logbook);
    enter_action(action, results, logbook);
    enter_jobs(action, results, logbook);
    const std::string by = action.occasion == Occasion::epilog         ? "the epilog of job " + results.report.job
                           : action.occasion == Occasion::health_check ? "a health check"
                                                                       : "";
    enter_passes(results, plan, by, action.occasion == Occasion::prolog, logbook);
}

/// What cannot be found out again once a GPU is lost or the node is repaired.
Strings irreplaceable_facts(const Logbook& logbook) {
    Strings facts;
    for (const auto& [uuid, board] : logbook.gpus) facts.push_back(uuid + board.plate.serial);
    for (const Drain& drain : logbook.drains) facts.push_back(fmt::format("{} {}", drain.time, drain.resumed));
    for (const auto& [owner, condition] : logbook.conditions())
        facts.push_back(fmt::format("{} {} {} {}", condition->has_failed(), condition->lasting_fault / one_day,
                                    condition->fatal_xid, condition->undrained.size()));
    for (const auto& [bus, place] : logbook.judged_to) facts.push_back(bus + place.boot);
    return facts;
}

void keep_evidence(const CheckResults& results, Logbook& logbook, const Path& state_dir) {
    keep_reports(results, logbook, state_dir);
    if (results.log) {
        for (const auto& [owner, lines] : take_new_lines(*results.log, logbook))
            keep_kernel_lines(lines, evidence_directory(state_dir, owner));
    }
    forget_oldest_former_gpus(logbook, state_dir);
}

}  // namespace

LogbookUpdate update_logbook_from_run(const CheckResults& results, const Plan& plan, const StateDirectory& state,
                                      const GateAction& action) {
    LogbookUpdate update;
    if (!state.answers) {
        update.logbook =
            update_spare(state.path, state.logbook, [&](Logbook& spare) { enter_all(results, plan, action, spare); });
        update.note_not_stored(fmt::format("the file system of {} does not answer", printable(state.path.native())));
        return update;
    }
    // Reading may have come from a cache, so a hang can begin at the first write. Entering these twice does no harm.
    if (results.report.verdict() == Exit::problem) {
        update_spare(state.path, state.logbook, [&](Logbook& spare) {
            enter_run(results, plan, spare);
            enter_standing_faults(results, action.settlement, action.reason_in_force, spare);
        });
    }
    Value trouble;
    const auto change = [&](Logbook& logbook) {
        const Strings before = irreplaceable_facts(logbook);
        take_over_from(state.history, logbook);
        logbook.follows_a_loss |= state.logbook.follows_a_loss;
        enter_all(results, plan, action, logbook);
        try {
            keep_evidence(results, logbook, state.path);
        } catch (const std::exception& error) {
            trouble = error.what();  // A drain's entry must not be lost over it.
        }
        return irreplaceable_facts(logbook) != before;
    };
    update = update_logbook(state.path, change, state.stored);
    if (!update.is_stored && results.log && action.settlement != Settlement::none) state.note_first_place(*results.log);
    if (trouble && update.troubles.empty()) update.troubles.push_back(*trouble);
    return update;
}

}  // namespace gpuenv::health
