#include "health/logbook/entry.hpp"

#include "health/fabric_start.hpp"

namespace gpuenv::health {
namespace {

constexpr std::size_t breakdowns_kept = 16;

class ConditionUpdate {
public:
    ConditionUpdate(const OwnResults& own, const CheckResults& run, const Plan& plan, Condition& condition)
        : own_(own), run_(run), plan_(plan), condition_(condition) {}

    void apply() {
        const bool had_failed = condition_.has_failed();
        close_findings();
        open_findings();
        note_unchecked();
        bool has_broken_down = false;
        for (const Result& result : own_.results) {
            if (result.status != Status::failed) continue;
            const Policy& policy = find_check(result.check)->policy;
            if (!policy.reset_cures && own_.count_as_fault) condition_.lasting_fault = report_.time;
            if (policy.reports_events)
                std::tie(condition_.fatal_xid, condition_.fatal_xid_boot) = std::tie(report_.time, run_.time.boot);
            has_broken_down |= !is_fabric_starting(result, report_.results, run_.fabric_age);
        }
        if (has_broken_down && !had_failed && own_.count_as_fault)
            push_bounded(condition_.breakdowns, report_.time, breakdowns_kept);
    }

private:
    void close_findings() {
        std::erase_if(condition_.findings, [&](const auto& entry) { return is_outdated(entry.second); });
        for (const Result& result : own_.results) {
            const auto open = condition_.findings.find(key_of(result));
            if (result.status == Status::passed && open != condition_.findings.end() && covers(result, open->second))
                condition_.findings.erase(open);
        }
    }

    /// Its check will never pass, because it is turned off or no longer applies, as after the hardware was changed.
    [[nodiscard]] bool is_outdated(const StandingResult& earlier) const {
        const Check* check = find_check(earlier.check);
        if (check == nullptr) return true;
        if (is_listed(plan_.turned_off, *check)) return !is_listed(plan_.wanted_elsewhere, *check);
        if (!own_.node_has_passed || check->level > report_.level) return false;
        if (earlier.check == "pcie-width" && report_.level == Level::passive) return false;  // It may need load.
        // Only the deep level tries every pair.
        const auto has_run = [&](const Result& result) {
            return result.check == earlier.check && result.status != Status::skipped;
        };
        return check->subject != SubjectKind::pair || report_.level == Level::deep || !has_any(own_.results, has_run);
    }

    void open_findings() {
        std::set<std::string> renewed;
        for (const Status status : {Status::failed, Status::warned}) {
            for (const Result& result : own_.results) {
                if (result.status != status || (result.could_not_run() && result.check != "state")) continue;
                StandingResult& earlier = condition_.findings[key_of(result)];
                const bool is_first = renewed.insert(key_of(result)).second;
                if (is_first && (status >= earlier.status || covers(result, earlier)))
                    earlier = {.check = result.check,
                               .status = status,
                               .text = report_.describe(result),
                               .scope = earlier.scope};
                earlier.scope.merge(scope_of(result));
            }
        }
    }

    void note_unchecked() {
        const Result* gap = find_first(own_.results, std::mem_fn(&Result::could_not_run));
        if (gap != nullptr && run_.may_have_gaps) return;
        // A check of a busy node says nothing about the kernels that it left out.
        const std::string& earlier = condition_.unchecked.check;
        if (plan_.skip_reasons.contains(earlier) && !is_outdated(condition_.unchecked)) return;
        condition_.unchecked =
            gap == nullptr ? StandingResult() : StandingResult{gap->check, gap->status, report_.describe(*gap)};
    }

    /// The node also holds the findings of its ports, and of GPUs that could not be identified.
    [[nodiscard]] std::string key_of(const Result& result) const {
        return own_.are_the_nodes ? standing_key(result) : result.check;
    }

    /// A kernel that passes on one slice, or with one set of GPUs, says nothing about another.
    [[nodiscard]] std::set<std::string> scope_of(const Result& result) const {
        const Check& check = *find_check(result.check);
        std::set<std::string> scope;
        for (const Gpu& gpu : report_.gpus) {
            const bool is_involved = check.subject == SubjectKind::node || gpu.label == result.subject.peer ||
                                     (gpu.label == result.subject.gpu && gpu.is_slice());
            if (is_involved && check.level > Level::passive) scope.insert(gpu.is_slice() ? gpu.uuid : gpu.bus);
        }
        return scope;
    }

    [[nodiscard]] bool covers(const Result& result, const StandingResult& earlier) const {
        return std::ranges::includes(scope_of(result), earlier.scope);
    }

    const OwnResults& own_;
    const CheckResults& run_;
    const Plan& plan_;
    Condition& condition_;
    const Report& report_ = run_.report;
};

}  // namespace

std::string standing_key(const Result& result) {
    return join(words(fmt::format("{} {} {}", result.check, result.subject.gpu, result.subject.port)), " ");
}

void update_condition(const OwnResults& own, const CheckResults& run, const Plan& plan, Condition& condition) {
    ConditionUpdate(own, run, plan, condition).apply();
}

}  // namespace gpuenv::health
