#include "explain/confirm.hpp"

#include <fmt/format.h>

#include "explain/log_text.hpp"
#include "gate/drain.hpp"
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

std::string where_state_is_from(const Surroundings& surroundings) {
    const bool has_code = surroundings.state == "FAILED" && surroundings.exit_code != 0;
    const std::string state =
        surroundings.state + (has_code ? fmt::format(", with exit code {}", surroundings.exit_code) : "");
    if (surroundings.state_source == StateSource::slurm) return "Slurm gives the job's state as " + state;
    return fmt::format("The job's {} shows its state as {}",
                       surroundings.state_source == StateSource::log ? "log" : "record", state);
}

/// Returns whether the note explains the job's end.
bool check_with_note(const Surroundings& surroundings, Verdict& verdict, Confirmation& confirmation) {
    const gate::JobNote& note = *surroundings.note;
    const std::string& state = surroundings.state;
    confirmation.checked.push_back(
        (surroundings.is_note_from_gate ? "The gate has told this job: " : "The job's comment says: ") +
        note.text().substr(gate::reason_prefix.size()));
    if (note.kind == Told::memory_held && verdict.cause && verdict.cause->problem == &problem_called("gpu-memory"))
        confirmation.fix = "Another process held memory on this job's GPU. Tell the admin, and submit the job again.";
    if (note.kind == Told::kept_off && surroundings.is_note_from_gate && verdict.cause &&
        verdict.cause->problem == &problem_called("gate-failed")) {
        confirmation.is_confirmed = true;
        return true;
    }
    // A job that was requeued has had other GPUs since.
    if (note.kind != Told::still_runs && note.kind != Told::ended &&
        !(note.kind == Told::requeued && state == "PENDING"))
        return false;
    Sign fault{.problem = &problem_called("gate-failed"), .role = Role::cause, .line = quotable(note.text())};
    fault.speaker.node = note.finding.substr(0, note.finding.find(':'));
    const Blame blame = verdict.blame();
    const bool has_no_cause = (blame == Blame::unknown && state != "CANCELLED") || blame == Blame::network;
    const bool is_cause = verdict.cause ? may_come_from_gpu(*verdict.cause) || has_no_cause : state == "PENDING";
    if (!is_cause || state == "COMPLETED" || !surroundings.is_note_from_gate) {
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

void check_with_drains(Verdict& verdict, const Surroundings& surroundings, bool is_log_in_doubt,
                       Confirmation& confirmation) {
    Sign& cause = *verdict.cause;
    const Blame blame = cause.problem->blame;
    const bool may_be_gpu = may_come_from_gpu(cause);
    if (!may_be_gpu && blame != Blame::unknown && blame != Blame::network &&
        cause.problem->traits.node_fault != NodeFault::is_worth_naming)
        return;

    const auto& drains = surroundings.drains;
    if (!drains || drains->empty()) {
        if (may_be_gpu)
            confirmation.checked.emplace_back(
                drains ? "None of the job's nodes is drained by the gate now."
                       : "Slurm did not say whether the gate has drained one of the job's nodes.");
        return;
    }
    const bool names_its_node = contains(expand_hostlist(surroundings.job->nodes), cause.speaker.node);
    bool is_explained = false;
    for (const GateDrain& drain : *drains) {
        confirmation.checked.push_back(
            fmt::format("The gate has drained {} since the job started{}: {}", drain.node,
                        drain.after_end == 0 ? "" : fmt::format(", {} after its end", duration_text(drain.after_end)),
                        drain.reason));
        if (!may_be_gpu || is_explained || (names_its_node && drain.node != cause.speaker.node)) continue;
        if (!drain.may_be_for_job) {
            confirmation.checked.emplace_back("Nothing shows that this job had that fault.");
            continue;
        }
        is_explained = true;
        // The gate did not see the fault in this job, so it only confirms a log that blames the GPU by itself.
        confirmation.is_confirmed = blame == Blame::gpu && !is_log_in_doubt;
        confirmation.fix =
            fmt::format("Submit the job again. {} is out of service, so the job will get another node.", drain.node);
        cause.speaker.node = drain.node;
        if (blame != Blame::gpu) cause.problem = &problem_called("gate-failed");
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
        add(meaning->problem, meaning->role, where_state_is_from(surroundings));
    }
}

Confirmation confirm(Verdict& verdict, const Surroundings& surroundings, bool is_log_in_doubt) {
    Confirmation confirmation;
    if (!surroundings.state.empty()) confirmation.checked.push_back(where_state_is_from(surroundings) + ".");
    if (surroundings.note && check_with_note(surroundings, verdict, confirmation)) return confirmation;
    if (!verdict.cause) return confirmation;
    const StateMeaning* meaning = meaning_of_state(surroundings.state);
    // A state that comes from the log is no second witness.
    confirmation.is_confirmed = surroundings.state_source == StateSource::slurm && meaning != nullptr &&
                                meaning->role != Role::ending && meaning->problem == verdict.cause->problem->id;
    if (surroundings.job) check_with_drains(verdict, surroundings, is_log_in_doubt, confirmation);
    return confirmation;
}

}  // namespace gpuenv::explain
