#include "gate/resume_rules.hpp"

#include "checks/checks.hpp"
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

}  // namespace

bool has_gates_form(std::string_view reason) {
    if (!reason.starts_with(reason_prefix)) return false;
    reason.remove_prefix(reason_prefix.size());
    const Strings head = words(reason.substr(0, reason.find(": ")));
    if (head.empty() || !mentions(reason, ": ")) return false;
    const bool has_subject = contains(std::array{"GPU", "GPUs", "port"}, head.front());
    return (has_subject || head.size() == 1) && (find_check(head.back()) != nullptr || head.back() == "missing");
}

const health::Drain* drain_in_logbook(std::string_view reason, const health::Logbook& logbook) {
    // Two prologs can drain the node at the same moment, so it need not be the last one.
    const auto found = std::find_if(logbook.drains.rbegin(), logbook.drains.rend(), [&](const health::Drain& drain) {
        return drain.resumed == 0 && trimmed(drain.reason) == trimmed(without_slurms_notes(reason));
    });
    return found == logbook.drains.rend() ? nullptr : &*found;
}

bool is_gates_drain(std::string_view reason, const health::Logbook& logbook) {
    const auto is_source = [&](const health::Drain& drain) { return reason.starts_with(trimmed(drain.reason)); };
    return has_any(logbook.drains, is_source) ? drain_in_logbook(reason, logbook) != nullptr : has_gates_form(reason);
}

AutoResume judge_auto_resume(const health::Drain& drain, const health::Logbook& logbook, const std::string& boot,
                             UnixTime now) {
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
    const bool shows_a_reset = drain.owners.size() == 1 && has_any(drain.checks, [](const std::string& id) {
                                   return find_check(id)->policy.passes_only_after_a_reset();
                               });
    const auto has_uncured_xid = [&](const auto& entry) {
        const auto& [owner, condition] = entry;
        const bool is_since_last_resume =
            !has_any(logbook.drains,
                     [xid = condition->fatal_xid](const health::Drain& earlier) { return earlier.resumed > xid; });
        const bool was_reset = shows_a_reset && drain.owners.contains(owner) && condition->fatal_xid <= drain.time;
        return condition->fatal_xid_boot == boot && is_since_last_resume && !was_reset;
    };
    if (has_any(logbook.conditions(), has_uncured_xid)) return AutoResume::needs_reboot;
    // The deep checks may never fit into a health check here, and they load every GPU.
    return now - drain.tried < one_hour ? AutoResume::tried_recently : AutoResume::allowed;
}

}  // namespace gpuenv::gate
