#include "health/logbook/entry.hpp"

#include <cmath>

#include "health/fabric_start.hpp"

namespace gpuenv::health {
namespace {

constexpr std::size_t days_kept = 60;
constexpr std::size_t breakdowns_kept = 16;
constexpr std::size_t drains_kept = 64;

template <typename Item>
void push_bounded(std::vector<Item>& items, const Item& item, std::size_t limit) {
    items.push_back(item);
    while (items.size() > limit) items.erase(items.begin());
}

bool has_status(const Report& report, std::string_view check, const Gpu& gpu, Status status) {
    const Result* result = report.find(check, gpu.label);
    return result != nullptr && result->status == status;
}

/// Without NVML, only the GPUs that were checked are known.
std::vector<Gpu> answering_boards(const CheckResults& results) {
    if (!results.boards.empty()) return results.boards;
    std::vector<Gpu> boards = results.report.gpus;
    std::erase_if(boards, [&](const Gpu& gpu) {
        return gpu.uuid.empty() || gpu.is_slice() || !has_status(results.report, "present", gpu, Status::passed);
    });
    return boards;
}

class RunEntry {
public:
    RunEntry(const CheckResults& results, const Plan& plan, Logbook& logbook)
        : results_(results), plan_(plan), logbook_(logbook) {}

    void enter() {
        logbook_.checked = now_;
        note_boards();
        std::map<std::string, std::vector<Result>> by_owner{{whole_node, {}}};
        for (const Result& result : report_.results) {
            for (const std::string& owner : owners_of(result, results_, logbook_)) by_owner[owner].push_back(result);
        }
        // One bad GPU often fails the node's checks too.
        const bool gpu_is_at_fault = has_any(by_owner, [](const auto& entry) {
            return entry.first != whole_node &&
                   has_any(entry.second, [](const Result& result) { return result.status == Status::failed; });
        });
        for (const auto& [owner, own] : by_owner) {
            if (owner == whole_node) {
                judge(own, logbook_.node, !gpu_is_at_fault);
                continue;
            }
            BoardLog& board = logbook_.gpus.at(owner);
            judge(own, board.condition, true);
            for (const Result& result : own) note_details(result, board);
        }
        close_absences();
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

    void judge(const std::vector<Result>& results, Condition& condition, bool counts_as_fault) const {
        const bool had_failed = condition.has_failed();
        std::erase_if(condition.findings, [&](const auto& entry) { return is_turned_off(entry.second.check); });
        // A check of a busy node says nothing about the kernels that it left out.
        if (!plan_.skip_reasons.contains(condition.unchecked.check) || is_turned_off(condition.unchecked.check))
            condition.unchecked = {};
        for (const Result& result : results) {
            if (result.status == Status::passed) condition.findings.erase(key_of(result));
            // It had this number while it could not be identified.
            if (result.status == Status::passed && result.check == "present")
                logbook_.node.findings.erase("present " + result.subject.gpu);
        }
        std::map<std::string, Finding> found;
        for (const Result& result : results) {
            const Finding finding{result.check, result.status, report_.describe(result)};
            if (result.could_not_run()) {
                if (condition.unchecked.check.empty()) condition.unchecked = finding;
            } else if (result.status >= Status::warned && result.status > found[key_of(result)].status) {
                condition.findings[key_of(result)] = found[key_of(result)] = finding;
            }
            if (counts_as_fault && result.status == Status::failed && !find_check(result.check)->policy.reset_cures)
                condition.lasting_fault = now_;
        }
        const auto is_breakdown = [&](const Result& result) {
            return result.status == Status::failed &&
                   !is_fabric_starting(result, report_.results, Seconds(results_.time.since_boot));
        };
        if (counts_as_fault && !had_failed && has_any(results, is_breakdown))
            push_bounded(condition.breakdowns, now_, breakdowns_kept);
    }

    [[nodiscard]] bool is_turned_off(const std::string& id) const {
        const Check* check = find_check(id);
        return check == nullptr || contains(plan_.turned_off, id) || contains(plan_.turned_off, check->policy.extends);
    }

    /// The node's own findings need their subjects to be told apart.
    [[nodiscard]] std::string key_of(const Result& result) const {
        const bool is_the_nodes = owners_of(result, results_, logbook_).front() == whole_node;
        return join(
            words(fmt::format("{} {} {}", result.check, is_the_nodes ? result.subject.gpu : "", result.subject.port)),
            " ");
    }

    void note_details(const Result& result, BoardLog& board) {
        const Gpu& gpu = *report_.find_gpu(result.subject.gpu);
        if (result.check == "present" && result.status != Status::skipped) {
            board.checked = now_;
            for (const auto& [kept, read] : {std::pair{&board.plate.serial, &gpu.serial},
                                             {&board.plate.part_number, &gpu.part_number},
                                             {&board.plate.vbios, &gpu.vbios},
                                             {&logbook_.driver, &gpu.driver}}) {
                if (!read->empty()) *kept = *read;
            }
        }
        const TrendKind* kind =
            find_first(trend_kinds, [&](const TrendKind& one) { return one.check == result.check; });
        // A slice, or a GPU under --gpu-freq, is slow by design.
        const Result* clocks = report_.find("throttle", gpu.label);
        const bool is_held_back = gpu.is_slice() || (clocks != nullptr && clocks->measures.contains("clocks_set") &&
                                                     clocks->measures.at("clocks_set") > 0);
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

    /// If the node has every GPU that Slurm expects, one that is not among them was removed on purpose.
    void close_absences() {
        const auto is_there = [&](const Gpu& gpu) { return has_status(report_, "present", gpu, Status::passed); };
        if (plan_.request.scope != ProbeRequest::Scope::node || !results_.uuids || report_.gpus.empty() ||
            !std::all_of(report_.gpus.begin(), report_.gpus.end(), is_there))
            return;
        std::erase_if(logbook_.node.findings, [](const auto& entry) {
            const Check* check = find_check(entry.second.check);
            return check->subject == SubjectKind::gpu || check->subject == SubjectKind::pair;
        });
        for (auto& [uuid, board] : logbook_.gpus) {
            if (board.left == 0 && !contains(*results_.uuids, uuid)) board.left = now_;
        }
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
        return one.uuid.empty() && one.bus.empty() && has_status(results.report, "present", one, Status::failed);
    };
    const auto& gpus = results.report.gpus;
    const bool is_certain = is_lost(*gpu) && !results.boards.empty() &&
                            std::count_if(gpus.begin(), gpus.end(), is_lost) == std::ssize(silent);
    return is_certain ? silent : Strings{whole_node};
}

void enter_drain(const std::string& reason, const CheckResults& results, Logbook& logbook) {
    Drain drain{results.report.time, results.time.boot, reason};
    for (const Result& failure : results.report.with_status(Status::failed)) {
        drain.checks.insert(failure.check);
        for (const std::string& owner : owners_of(failure, results, logbook)) drain.owners.insert(owner);
    }
    if (drain.owners.size() > 1) drain.owners.erase(whole_node);
    push_bounded(logbook.drains, drain, drains_kept);
}

}  // namespace gpuenv::health
