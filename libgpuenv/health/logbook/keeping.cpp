#include "health/logbook/keeping.hpp"

#include "health/logbook/entry.hpp"
#include "health/logbook/kept_reports.hpp"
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

}  // namespace

Logbook keep_in_logbook(const CheckResults& results, const Plan& plan, const Path& state_dir,
                        const GateAction& action) {
    return update_logbook(state_dir, [&](Logbook& logbook) {
        enter_run(results, plan, logbook);
        if (!action.drain_reason.empty()) enter_drain(action.drain_reason, results, logbook);
        if (action.has_resumed && !logbook.drains.empty()) logbook.drains.back().resumed = results.report.time;
        if (!action.in_words.empty() || logbook.verdict() != Exit::problem) logbook.gate_action = action.in_words;
        keep_reports(results, logbook, state_dir);
        if (results.log) {
            for (const auto& [owner, lines] : take_new_lines(*results.log, logbook))
                keep_kernel_lines(lines, evidence_directory(state_dir, owner));
        }
        forget_oldest_former_gpus(logbook, state_dir);
    });
}

}  // namespace gpuenv::health
