#include "explain/confirm.hpp"

#include <fmt/format.h>

#include "explain/log_text.hpp"
#include "gate/drain.hpp"
#include "gate/slurm_job.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

struct StateMeaning {
    std::string_view state;
    std::string_view problem;
    Role role;
};

constexpr std::array<StateMeaning, 8> state_meanings{{
    {"TIMEOUT", "time-limit", Role::kill},
    {"DEADLINE", "time-limit", Role::kill},
    {"OUT_OF_MEMORY", "host-memory", Role::cause},
    {"PREEMPTED", "preempted", Role::kill},
    {"NODE_FAIL", "node-failure", Role::kill},
    {"BOOT_FAIL", "node-failure", Role::kill},
    {"CANCELLED", "cancelled", Role::ending},
    {"FAILED", "failed", Role::ending},
}};

const StateMeaning* meaning_of_state(const std::string& state) {
    return find_first(state_meanings, [&](const StateMeaning& meaning) { return meaning.state == state; });
}

using Told = gate::JobNote::Kind;

bool may_come_from_gpu(const Sign& cause) {
    const NodeFault fault = cause.problem->traits.node_fault;
    return cause.problem->blame == Blame::gpu || fault == NodeFault::may_be_gpu ||
           (fault == NodeFault::if_only_likely && cause.role == Role::likely);
}

/// Returns whether the note explains the job's end.
bool check_with_note(const gate::JobNote& note, const std::string& state, Verdict& verdict,
                     Confirmation& confirmation) {
    confirmation.checked.push_back("The gate has told this job: " + note.text().substr(gate::reason_prefix.size()));
    if (note.kind == Told::memory_held && verdict.cause && verdict.cause->problem == &problem_called("gpu-memory"))
        confirmation.fix = "Another process held memory on this job's GPU. Tell the admin, and submit the job again.";
    // A job that was requeued has had other GPUs since.
    if (note.kind != Told::still_runs && note.kind != Told::ended &&
        !(note.kind == Told::requeued && state == "PENDING"))
        return false;
    Sign fault{.problem = &problem_called("gate-failed"), .role = Role::cause, .line = quotable(note.text())};
    fault.speaker.node = note.finding.substr(0, note.finding.find(':'));
    const Blame blame = verdict.blame();
    const bool has_no_cause = (blame == Blame::unknown && state != "CANCELLED") || blame == Blame::network;
    const bool is_cause = verdict.cause ? may_come_from_gpu(*verdict.cause) || has_no_cause : state == "PENDING";
    if (!is_cause || state == "COMPLETED") {
        verdict.warnings.push_back(fault);
        return false;
    }
    if (!verdict.cause) verdict.cause = fault;
    if (blame != Blame::gpu) verdict.cause->problem = fault.problem;
    verdict.cause->speaker.node = fault.speaker.node;
    confirmation.is_confirmed = true;
    if (note.kind == Told::requeued) confirmation.fix = "Wait. The job is requeued, and will get another node.";
    return true;
}

void check_with_drains(Verdict& verdict, const Surroundings& surroundings, Confirmation& confirmation) {
    Sign& cause = *verdict.cause;
    const Blame blame = cause.problem->blame;
    const bool may_be_gpu = may_come_from_gpu(cause);
    if (!may_be_gpu && blame != Blame::unknown && blame != Blame::network &&
        cause.problem->traits.node_fault != NodeFault::is_worth_naming)
        return;

    const SlurmSite slurm = SlurmSite::of_users_jobs(surroundings.environment);
    const auto drains = drains_since(*surroundings.job, slurm);
    if (!drains || drains->empty()) {
        if (may_be_gpu)
            confirmation.checked.emplace_back(
                drains ? "None of the job's nodes is drained by the gate now."
                       : "Slurm did not say whether the gate has drained one of the job's nodes.");
        return;
    }
    const bool names_its_node = contains(expand_hostlist(surroundings.job->nodes), cause.speaker.node);
    const TextMap comments = gate::node_comments(slurm, surroundings.job->nodes);
    for (const auto& [node, reason] : *drains) {
        // This job is not in the list, or it would have a note.
        if (mentions(text_of(comments, node), reason.substr(0, reason.find(": ")))) {
            confirmation.checked.push_back(
                fmt::format("The gate has drained {} for another job's GPU: {}", node, reason));
            continue;
        }
        confirmation.checked.push_back(fmt::format("The gate has drained {} since the job started: {}", node, reason));
        if (!may_be_gpu || confirmation.is_confirmed || (names_its_node && node != cause.speaker.node)) continue;
        confirmation.is_confirmed = true;
        confirmation.fix =
            fmt::format("Submit the job again. {} is out of service, so the job will get another node.", node);
        cause.speaker.node = node;
        if (cause.problem->blame != Blame::gpu) cause.problem = &problem_called("gate-failed");
    }
}

}  // namespace

void add_slurms_word(const Surroundings& surroundings, Evidence& evidence) {
    const auto add = [&](std::string_view id, Role role, const std::string& line) {
        const std::uint64_t order = evidence.signs.empty() ? 1 : evidence.signs.back().order + 1;
        evidence.signs.push_back({.problem = &problem_called(id),
                                  .role = role,
                                  .line = quotable(line),
                                  .order = order,
                                  .progress_before = evidence.progress});
    };
    if (surroundings.state == "COMPLETED") evidence.ends_in_success = true;
    // A job that was requeued for the fault, and then ran, has output.
    if (const auto& note = surroundings.note;
        note && note->kind == Told::kept_off && evidence.lines == 0 && surroundings.state != "COMPLETED")
        add("gate-failed", Role::cause, note->text());
    if (const StateMeaning* meaning = meaning_of_state(surroundings.state)) {
        evidence.ends_in_success = false;
        add(meaning->problem, meaning->role, "Slurm gives the job's state as " + surroundings.state);
    }
}

Confirmation confirm(Verdict& verdict, const Evidence& evidence, const Surroundings& surroundings) {
    Confirmation confirmation;
    if (!surroundings.state.empty())
        confirmation.checked.push_back(fmt::format("Slurm gives the job's state as {}.", surroundings.state));
    if (surroundings.note && check_with_note(*surroundings.note, surroundings.state, verdict, confirmation))
        return confirmation;
    if (!verdict.cause) return confirmation;
    const StateMeaning* meaning = meaning_of_state(surroundings.state);
    confirmation.is_confirmed =
        meaning != nullptr && meaning->role != Role::ending && meaning->problem == verdict.cause->problem->id;
    if (surroundings.job) check_with_drains(verdict, surroundings, confirmation);
    if (verdict.blame() == Blame::environment) check_with_files(*verdict.cause, evidence, surroundings, confirmation);
    return confirmation;
}

}  // namespace gpuenv::explain
