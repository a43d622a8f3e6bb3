#include "health/logbook/entry.hpp"

#include <cmath>
#include <ctime>

namespace gpuenv::health {
namespace {

constexpr std::size_t days_kept = 60;
constexpr std::size_t drains_kept = 64;

/// Without NVML, only the GPUs that were checked are known.
std::vector<Gpu> answering_boards(const CheckResults& results) {
    if (!results.boards.empty()) return results.boards;
    std::vector<Gpu> boards = results.report.gpus;
    std::erase_if(boards, [&](const Gpu& gpu) {
        return gpu.uuid.empty() || gpu.is_slice() || !results.report.has_status("present", gpu.label, Status::passed);
    });
    return boards;
}

class RunEntry {
public:
    RunEntry(const CheckResults& results, const Plan& plan, Logbook& logbook)
        : results_(results), plan_(plan), logbook_(logbook) {}

    void enter() {
        logbook_.checked = now_;
        logbook_.fabric_awaited = results_.fabric_awaited;
        note_boards();
        note_removed_boards();
        std::map<std::string, OwnResults> by_owner{{whole_node, {.are_the_nodes = true}}};
        for (const Result& result : report_.results) {
            for (const std::string& owner : owners_of(result, results_, logbook_)) {
                by_owner[owner].results.push_back(result);
                if (owner != whole_node && result.status == Status::failed) by_owner[whole_node].count_as_fault = false;
            }
        }
        const bool has_all_gpus = is_of_whole_node() || by_owner.size() == logbook_.conditions().size();
        for (auto& [owner, own] : by_owner) {
            own.node_has_passed = has_all_gpus && report_.verdict() == Exit::fine;
            update_condition(own, results_, plan_,
                             own.are_the_nodes ? logbook_.node : logbook_.gpus.at(owner).condition);
            if (own.are_the_nodes) continue;
            for (const Result& result : own.results) {
                note_identity(result, logbook_.gpus.at(owner));
                note_trend(result, logbook_.gpus.at(owner));
            }
        }
    }

private:
    void note_boards() {
        for (const Gpu& gpu : answering_boards(results_)) {
            for (auto& [uuid, other] : logbook_.gpus) {
                if (uuid != gpu.uuid && other.left == 0 && !gpu.bus.empty() && other.plate.bus == gpu.bus)
                    other.left = now_;
            }
            BoardLog& board = logbook_.gpus[gpu.uuid];
            if (board.first_seen == 0) board.first_seen = now_;
            // Where some GPUs are lost or hidden, the others have other numbers than usual.
            if (results_.uuids || board.plate.number.empty()) board.plate.number = gpu.label;
            board.plate.name = gpu.name;
            board.plate.bus = gpu.bus;
            board.left = 0;
        }
    }

    [[nodiscard]] bool is_of_whole_node() const { return plan_.request.scope == ProbeRequest::Scope::node; }

    /// If the node has every GPU that Slurm expects, one that is not among them was removed on purpose.
    void note_removed_boards() {
        const auto is_there = [&](const Gpu& gpu) { return report_.has_status("present", gpu.label, Status::passed); };
        if (!is_of_whole_node() || !results_.uuids || report_.gpus.empty() ||
            !std::ranges::all_of(report_.gpus, is_there))
            return;
        for (auto& [uuid, board] : logbook_.gpus) {
            if (board.left == 0 && !contains(*results_.uuids, uuid)) board.left = now_;
        }
    }

    void note_identity(const Result& result, BoardLog& board) {
        if (result.status == Status::passed &&
            result.check == (report_.level == Level::passive ? "present" : "context"))
            board.checked = now_;
        if (result.status != Status::passed || result.check != "present") return;
        logbook_.node.findings.erase(standing_key(result));  // From when it could not be identified.
        const Gpu& gpu = *report_.find_gpu(result.subject.gpu);
        for (const auto& [kept, read] : {std::pair{&board.plate.serial, &gpu.serial},
                                         {&board.plate.part_number, &gpu.part_number},
                                         {&board.plate.vbios, &gpu.vbios},
                                         {&logbook_.driver, &gpu.driver}}) {
            if (!read->empty()) *kept = *read;
        }
    }

    void note_trend(const Result& result, BoardLog& board) const {
        const Gpu& gpu = *report_.find_gpu(result.subject.gpu);
        const TrendKind* kind =
            find_first(trend_kinds, [&](const TrendKind& one) { return one.check == result.check; });
        // A slice, or a GPU under --gpu-freq, is slow by design.
        const bool is_held_back = gpu.is_slice() || report_.measure("throttle", gpu.label, "clocks_set") > 0;
        if (kind == nullptr || !result.measures.contains(kind->measure) ||
            (is_held_back && find_check(result.check)->level > Level::passive))
            return;
        Trend& trend = board.trends[result.check];
        const auto today = static_cast<int>(now_ / one_day);
        if (trend.days.empty() || trend.days.back() != today || trend.values.empty()) {
            push_bounded(trend.days, today, days_kept);
            push_bounded(trend.values, 0.0, days_kept);
        }
        trend.values.back() = std::round(result.measures.at(kind->measure) * 10) / 10;
    }

    const CheckResults& results_;
    const Plan& plan_;
    Logbook& logbook_;
    const Report& report_ = results_.report;
    UnixTime now_ = report_.time;
};

}  // namespace

void enter_run(const CheckResults& results, const Plan& plan, Logbook& logbook) {
    RunEntry(results, plan, logbook).enter();
}

Strings owners_of(const Result& result, const CheckResults& results, const Logbook& logbook) {
    const Gpu* gpu = results.report.find_gpu(result.subject.gpu);
    if (gpu == nullptr) return {whole_node};
    if (logbook.gpus.contains(gpu->uuid)) return {gpu->uuid};
    Strings silent;
    for (const auto& entry : logbook.gpus) {
        if (entry.second.left != 0) continue;
        if (!gpu->bus.empty() && entry.second.plate.bus == gpu->bus) return {entry.first};
        if (!has_any(results.boards, [&](const Gpu& board) { return board.uuid == entry.first; }))
            silent.push_back(entry.first);
    }
    // Its number would mislead: when a GPU vanishes, the last number is the one that is missing.
    const auto is_lost = [&](const Gpu& one) {
        return one.uuid.empty() && one.bus.empty() && results.report.has_status("present", one.label, Status::failed);
    };
    const bool is_certain = is_lost(*gpu) && !results.boards.empty() &&
                            std::ranges::count_if(results.report.gpus, is_lost) == std::ssize(silent);
    return is_certain ? silent : Strings{whole_node};
}

void enter_drain(const std::string& reason, const CheckResults& results, Logbook& logbook) {
    Drain drain{std::time(nullptr), reason};
    for (const Result& failure : results.report.with_status(Status::failed)) {
        drain.checks.insert(failure.check);
        for (const std::string& owner : owners_of(failure, results, logbook)) drain.owners.insert(owner);
    }
    if (drain.owners.size() > 1) drain.owners.erase(whole_node);
    push_bounded(logbook.drains, drain, drains_kept);
}

}  // namespace gpuenv::health
