#include "gate/resume_rules.hpp"

#include "config/checks.hpp"
#include "gate/drain.hpp"

namespace gpuenv::gate {
namespace {

/// Slurm appends what happens to a drained node to its reason.
std::string_view without_slurms_notes(std::string_view reason) {
    constexpr std::string_view joint = " : ";
    constexpr std::array notes{"reboot issued", "reboot complete", "reboot timed out", "Not responding",
                               "ResumeTimeout reached"};
    const std::size_t last = reason.rfind(joint);
    const bool is_slurms = last != std::string_view::npos && contains(notes, reason.substr(last + joint.size()));
    return is_slurms ? without_slurms_notes(reason.substr(0, last)) : reason;
}

/// As `Report::describe` writes it: perhaps a subject, then a check's id and a colon.
bool has_gates_form(std::string_view reason) {
    if (!reason.starts_with(reason_prefix)) return false;
    reason.remove_prefix(reason_prefix.size());
    const Strings head = words(reason.substr(0, reason.find(": ")));
    if (head.empty() || !mentions(reason, ": ")) return false;
    const bool has_subject = contains(std::array{"GPU", "GPUs", "port"}, head.front());
    return (has_subject || head.size() == 1) && (find_check(head.back()) != nullptr || head.back() == "missing");
}

}  // namespace

const health::Drain* recorded_drain(std::string_view reason, const health::Logbook& logbook) {
    if (logbook.drains.empty() || logbook.drains.back().resumed != 0) return nullptr;
    // Two prologs can drain the node at the same moment, so it need not be the last one.
    const auto found = std::find_if(logbook.drains.rbegin(), logbook.drains.rend(), [&](const health::Drain& drain) {
        return trimmed(drain.reason) == trimmed(without_slurms_notes(reason));
    });
    return found == logbook.drains.rend() ? nullptr : &*found;
}

bool is_gates_drain(std::string_view reason, const health::Logbook& logbook) {
    return logbook.drains.empty() ? has_gates_form(reason) : recorded_drain(reason, logbook) != nullptr;
}

AutoResume judge_auto_resume(const health::Drain& drain, const health::Logbook& logbook, const std::string& boot) {
    const auto lasts = [](const std::string& id) {
        return find_check(id) == nullptr || !find_check(id)->policy.reset_cures;
    };
    const auto had_lasting_fault = [&](const auto& entry) {
        return entry.second->lasting_fault > drain.time - health::offence_memory;
    };
    if (has_any(drain.checks, lasts) || has_any(logbook.conditions(), had_lasting_fault))
        return AutoResume::lasting_fault;
    // Counted back from the drain, so that waiting does not make a GPU trustworthy.
    const auto keeps_coming_back = [&](const std::string& owner) {
        return logbook.recent_faults(owner, drain.time) >= health::repeat_offences;
    };
    if (has_any(drain.owners, keeps_coming_back)) return AutoResume::repeat_offender;
    const auto shows_a_reset = [](const std::string& id) { return id != "xid" && id != "sxid"; };
    return boot == drain.boot && !has_any(drain.checks, shows_a_reset) ? AutoResume::needs_reboot : AutoResume::allowed;
}

}  // namespace gpuenv::gate
