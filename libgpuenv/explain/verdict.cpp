#include "explain/verdict.hpp"

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "explain/survival.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t other_findings_limit = 3;

using Signs = std::vector<Sign>;

const Sign* first_with_role(const Signs& signs, std::initializer_list<Role> roles) {
    return find_first(signs, [&](const Sign& sign) { return sign.has_role(roles); });
}

template <typename Match>
const Sign* last_that(const Signs& signs, Match match) {
    const auto found = std::find_if(signs.rbegin(), signs.rend(), match);
    return found == signs.rend() ? nullptr : &*found;
}

/// The first error that a rule knows. The time limit is none, because it also ends a job that has hung since an error.
const Sign* first_error(const Signs& fatal) {
    const Sign* certain = find_first(fatal, [](const Sign& sign) {
        return sign.has_role({Role::kill, Role::cause, Role::exception}) && !sign.traits().may_end_a_hang;
    });
    const Sign* likely = first_with_role(fatal, {Role::likely, Role::unspecific});
    // A program stumbles over a missing GPU in ways of its own. A network error may only mean that a peer has died.
    const bool explains_exception = likely != nullptr && certain != nullptr && certain->role == Role::exception &&
                                    likely->order < certain->order &&
                                    likely->is_blamed_on({Blame::environment, Blame::gpu, Blame::resources});
    // A program that did not compile cannot be started.
    const bool explains_absence = likely != nullptr && certain != nullptr && likely->order < certain->order &&
                                  certain->traits().lacks_input && likely->problem == &problem_called("compile-error");
    const Sign* error = certain == nullptr || explains_exception || explains_absence ? likely : certain;
    const Sign* late = find_first(fatal, [](const Sign& sign) { return sign.traits().is_reported_late; });
    return late != nullptr && error != nullptr && error->is_blamed_on({Blame::program}) ? late : error;
}

/// A program may log an error as a warning and then exit, or repeat it until someone cancels the job.
const Sign* warning_just_before(const Sign& end, const Signs& this_run) {
    return find_first(this_run, [&](const Sign& sign) {
        // Packages warn of the libraries that they cannot load in healthy jobs too.
        const bool is_usual = sign.is_blamed_on({Blame::environment});
        const std::uint64_t nearby = is_usual ? 2 : 10;
        if (end.traits().is_cancellation && (is_usual || sign.count == 1)) return false;
        return sign.is_warning && sign.role == Role::cause && sign.order < end.order && sign.file == end.file &&
               sign.progress_before == end.progress_before && end.line_number <= sign.last_line_number + nearby;
    });
}

/// The line that best tells how the job ended. Null if it ended well.
const Sign* how_it_ended(const Signs& fatal, const Signs& this_run) {
    if (const Sign* error = first_error(fatal)) return error;
    if (const Sign* stall = first_with_role(fatal, {Role::stall})) return stall;
    if (const Sign* kill = first_with_role(fatal, {Role::kill})) {
        const Sign* hung_on = find_first(fatal, [&](const Sign& sign) {
            // A server or a thread logs an exception, and the job goes on.
            if (sign.problem == &problem_called("unknown-exception") && !sign.reaches_top) return false;
            return sign.role == Role::symptom && sign.file == kill->file &&
                   sign.progress_before == kill->progress_before;
        });
        return hung_on == nullptr ? kill : hung_on;
    }
    const Sign* end = first_with_role(fatal, {Role::symptom});
    if (end == nullptr) end = first_with_role(fatal, {Role::ending});
    if (end == nullptr || end->traits().is_any_failure) {
        // The last words say more than that a process has failed.
        if (const Sign* command = last_that(fatal, [](const Sign& sign) { return sign.role == Role::setup; }))
            return command;
        const Sign* complaint = first_with_role(fatal, {Role::complaint});
        if (complaint != nullptr && (end == nullptr || complaint->order < end->order)) end = complaint;
    }
    if (end == nullptr) end = first_with_role(fatal, {Role::alarm});
    const Sign* warning = end == nullptr ? nullptr : warning_just_before(*end, this_run);
    return warning == nullptr ? end : warning;
}

/// TensorFlow looks for a GPU in every job that imports it, so its warning counts only if the job then trains.
bool has_wanted_gpu(const Sign& fallback, const Evidence& evidence) {
    if (!mentions(fallback.line, "Cannot dlopen") && !mentions(fallback.line, "Skipping registering")) return true;
    return evidence.progress >= fallback.progress_before + some_progress || fallback.sequel.has_progress_elsewhere;
}

/// Null if the rest of the log shows that it did not matter.
const Sign* slow_fallback(const Signs& this_run, const Evidence& evidence) {
    const auto first_about = [&](Fallback way) {
        return find_first(
            this_run, [&](const Sign& sign) { return sign.role == Role::fallback && sign.traits().fallback == way; });
    };
    // A job that uses torch may import TensorFlow only for TensorBoard.
    const Sign* cpu = first_about(Fallback::cpu);
    if (cpu != nullptr && !evidence.uses_gpu && has_wanted_gpu(*cpu, evidence)) return cpu;
    const Sign* tcp = first_about(Fallback::tcp);
    if (tcp == nullptr || !evidence.has_several_nodes) return nullptr;
    const Sign* reason = first_about(Fallback::reason_for_tcp);
    return reason == nullptr ? tcp : reason;
}

/// Early trouble is the cause only if the ending follows from it.
const Sign* cause_of(const Sign* end, const Sign* fallback, const Signs& this_run) {
    const Sign* lasting = first_with_role(this_run, {Role::lasting});
    if (end == nullptr || end->traits().may_end_a_hang) {
        // Without its GPU or its fast network, a job is only slow.
        const Sign* slow = lasting == nullptr ? fallback : lasting;
        return slow == nullptr ? end : slow;
    }
    if (lasting != nullptr && follows_from(*end, *lasting)) return lasting;
    const Sign* early = find_first(this_run, [&](const Sign& sign) {
        return (sign.has_role({Role::setup, Role::probe}) || &sign == fallback) && sign.order < end->order &&
               follows_from(*end, sign);
    });
    return early == nullptr ? end : early;
}

/// Whether an error that no rule knows is the program's reason to stop: it faults the input, and next to nothing
/// follows.
bool stops_on_its_input(const Sign& sign, const Evidence& evidence) {
    constexpr std::uint64_t closing_lines = 3;
    constexpr std::uint64_t most_repeats = 4;
    if (!sign.has_role({Role::complaint, Role::alarm}) || !sign.is_blamed_on({Blame::unknown})) return false;
    return sign.sequel.lines <= (sign.role == Role::alarm ? 1 : closing_lines) && sign.count <= most_repeats &&
           !evidence.ends_in_success && !sign.sequel.has_progress_elsewhere && complains_of_input(sign.line);
}

void add_once(const Sign& sign, const Verdict& verdict, Signs& list) {
    const auto is_same = [&](const Sign& other) { return other.problem == sign.problem; };
    if (list.size() < other_findings_limit && !has_any(list, is_same) && !(verdict.cause && is_same(*verdict.cause)))
        list.push_back(sign);
}

/// Whatever the cause is, people look for the exception that their program ended with.
void add_final_exception(const Signs& fatal, Verdict& verdict) {
    const Sign* last =
        last_that(fatal, [](const Sign& sign) { return sign.ends_traceback && sign.role < Role::ending; });
    const auto quotes_it = [&](const Sign& other) { return other.line == last->line; };
    if (last == nullptr || !verdict.cause || quotes_it(*verdict.cause) || has_any(verdict.consequences, quotes_it))
        return;
    verdict.consequences.push_back(*last);
}

}  // namespace

Verdict judge(const Evidence& evidence) {
    const std::vector<Fate> fates = fates_of(evidence);
    const auto signs_that_are = [&](std::initializer_list<Fate> wanted) {
        Signs signs;
        for (std::size_t at = 0; at < fates.size(); ++at) {
            if (contains(wanted, fates[at])) signs.push_back(evidence.signs[at]);
        }
        return signs;
    };
    const Signs fatal = signs_that_are({Fate::fatal});
    const Signs this_run = signs_that_are({Fate::fatal, Fate::outlived});
    const Sign* fallback = slow_fallback(this_run, evidence);
    Verdict verdict{.forecast = evidence.forecast};
    if (const Sign* cause = cause_of(how_it_ended(fatal, this_run), fallback, this_run)) verdict.cause = *cause;
    if (verdict.cause && stops_on_its_input(*verdict.cause, evidence))
        verdict.cause->problem = &problem_called("native-error");

    if (fallback != nullptr) add_once(*fallback, verdict, verdict.warnings);
    for (const Sign& sign : signs_that_are({Fate::outlived, Fate::old_run})) {
        const bool did_no_harm = sign.role == Role::fallback || (sign.role == Role::probe && evidence.uses_gpu);
        if (!did_no_harm && !sign.is_blamed_on({Blame::unknown})) add_once(sign, verdict, verdict.warnings);
    }
    for (const Sign& sign : fatal) {
        const bool came_first = sign.role == Role::setup && verdict.cause && sign.order < verdict.cause->order;
        if (sign.role < Role::ending) add_once(sign, verdict, came_first ? verdict.warnings : verdict.consequences);
    }
    add_final_exception(fatal, verdict);
    return verdict;
}

}  // namespace gpuenv::explain
