#include "health/logbook/logbook_update.hpp"

#include "health/logbook/entry.hpp"
#include "health/logbook/evidence.hpp"
#include "health/logbook/kernel_lines.hpp"

namespace gpuenv::health {
namespace {

constexpr std::size_t former_gpus_kept = 16;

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
    if (!action.why_not_drained.empty() || action.is_drained || logbook.verdict() != Exit::problem)
        logbook.gate_action = action.why_not_drained;
}

/// What cannot be found out again once a GPU is lost or the node is repaired.
Strings irreplaceable_facts(const Logbook& logbook) {
    Strings facts;
    for (const auto& [uuid, board] : logbook.gpus) facts.push_back(uuid + board.plate.serial);
    for (const Drain& drain : logbook.drains) facts.push_back(fmt::format("{} {}", drain.time, drain.resumed));
    for (const auto& [owner, condition] : logbook.conditions())
        facts.push_back(fmt::format("{} {} {}", condition->has_failed(), condition->lasting_fault / one_day,
                                    condition->fatal_xid_boot));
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

void update_logbook_from_run(const CheckResults& results, const Plan& plan, const Path& state_dir,
                             const GateAction& action) {
    std::exception_ptr trouble;
    update_logbook(state_dir, [&](Logbook& logbook) {
        const Strings before = irreplaceable_facts(logbook);
        enter_run(results, plan, logbook);
        enter_action(action, results, logbook);
        try {
            keep_evidence(results, logbook, state_dir);
        } catch (const std::exception&) {
            trouble = std::current_exception();  // A drain's entry must not be lost over it.
        }
        return irreplaceable_facts(logbook) != before;
    });
    if (trouble) std::rethrow_exception(trouble);
}

}  // namespace gpuenv::health
