#include "explain/verdict.hpp"

#include "base/ranges.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t other_findings_limit = 3;

using Signs = std::vector<Sign>;

bool has_role(const Sign& sign, std::initializer_list<Role> roles) {
    return contains(roles, sign.role);
}

const Traits& traits_of(const Sign& sign) {
    return sign.problem->traits;
}

bool names_a_blame(const Sign& sign) {
    return !sign.is_warning && sign.role != Role::fallback && sign.problem->blame != Blame::unknown;
}

bool reports_a_death(const Sign& sign) {
    return has_role(sign, {Role::kill, Role::stall, Role::symptom, Role::ending});
}

/// Whether the job went on after the sign, and then ended in another way. Progress alone does not show that: other
/// ranks may go on for a while, and buffered output comes late.
bool was_survived(const Sign& sign, const Evidence& evidence) {
    if (sign.is_uncaught || has_role(sign, {Role::lasting, Role::fallback, Role::ending}) ||
        traits_of(sign).may_end_a_hang)
        return false;
    const auto progress_until = [&](const Sign* other) {
        return (other == nullptr ? evidence.progress : other->progress_before) - sign.progress_before;
    };
    const auto first_later = [&](auto is_wanted) {
        return find_first(evidence.signs, [&](const Sign& other) {
            return other.order > sign.order && !other.is_warning && is_wanted(other);
        });
    };
    const Sign* later_cause =
        first_later([&](const Sign& other) { return names_a_blame(other) && progress_until(&other) >= some_progress; });
    const bool has_succeeded = evidence.ends_in_success && progress_until(nullptr) >= some_progress;
    // A requeued job starts again in the same file.
    if (sign.role == Role::kill) return later_cause != nullptr || has_succeeded;
    // What a failed `module load` has left out may be needed only much later.
    if (sign.role == Role::setup && later_cause != nullptr && later_cause->problem->blame == Blame::environment)
        return false;

    if (sign.role == Role::setup && first_later([&](const Sign& other) {
                                        return other.problem->blame == Blame::program && progress_until(&other) > 0;
                                    }) != nullptr)
        return true;

    const Sign* death = first_later(reports_a_death);
    const std::uint64_t progress = progress_until(death);
    if (sign.role == Role::alarm) return progress >= some_progress || (death == nullptr && evidence.ends_in_success);
    // It has come before, and did no harm then.
    const bool is_routine = has_any(evidence.signs, [&](const Sign& other) {
        return other.problem == sign.problem && other.progress_before < sign.progress_before;
    });
    if (is_routine && progress > 0 && death == nullptr && evidence.ends_in_success) return true;
    if (progress < some_progress) return false;
    // A network error may only mean that this sign's process has died.
    if (later_cause != nullptr && later_cause->problem->blame != Blame::network) return true;
    if (death == nullptr && later_cause == nullptr) return has_succeeded || sign.role == Role::setup;
    const bool may_have_peers = sign.speaker.rank || sign.speaker.task;
    return progress >= long_progress && !may_have_peers && (death == nullptr || !traits_of(*death).is_any_failure);
}

/// Those that may have ended the job.
Signs fatal_signs(const Evidence& evidence) {
    Signs fatal;
    const Sign* kill = nullptr;
    for (const Sign& sign : evidence.signs) {
        if (sign.role == Role::kill && was_survived(sign, evidence)) {
            fatal.clear();
        } else if (sign.is_warning || sign.role == Role::fallback || was_survived(sign, evidence)) {
            continue;
        } else if (kill == nullptr || sign.file != kill->file) {
            fatal.push_back(sign);
            if (sign.role == Role::kill) kill = &sign;
        }
    }
    return fatal;
}

const Sign* first_with_role(const Signs& signs, std::initializer_list<Role> roles) {
    return find_first(signs, [&](const Sign& sign) { return has_role(sign, roles); });
}

const Sign* first_cause(const Signs& fatal) {
    // The time limit also ends a job that has hung since one of its processes died.
    const Sign* cause = find_first(fatal, [](const Sign& sign) {
        return has_role(sign, {Role::kill, Role::lasting, Role::cause, Role::exception}) &&
               !traits_of(sign).may_end_a_hang;
    });
    const Sign* likely = first_with_role(fatal, {Role::likely, Role::unspecific});
    // A program stumbles over a missing GPU in ways of its own. A network error may only mean that a peer has died.
    const bool explains_exception =
        likely != nullptr && cause != nullptr && cause->role == Role::exception && likely->order < cause->order &&
        contains(std::array{Blame::environment, Blame::gpu, Blame::resources}, likely->problem->blame);
    if (cause == nullptr || explains_exception) cause = likely;
    if (cause == nullptr) cause = first_with_role(fatal, {Role::stall});
    if (const Sign* kill = first_with_role(fatal, {Role::kill}); cause == nullptr && kill != nullptr) {
        const Sign* last_words = find_first(fatal, [&](const Sign& sign) {
            return sign.role == Role::symptom && sign.file == kill->file &&
                   sign.progress_before == kill->progress_before;
        });
        cause = last_words == nullptr ? kill : last_words;
    }

    // With the wrong software, a program can fail in any way, but it does not fill a disk or break a card.
    const Sign* setup = first_with_role(fatal, {Role::setup});
    if (setup != nullptr &&
        (cause == nullptr ||
         (setup->order < cause->order &&
          contains(std::array{Blame::environment, Blame::program, Blame::unknown}, cause->problem->blame))))
        return setup;
    return cause;
}

/// Nothing if the rest of the log shows that it did not matter.
std::optional<Sign> slow_fallback(const Evidence& evidence) {
    const auto first_about = [&](Fallback way) {
        return find_first(evidence.signs, [&](const Sign& sign) {
            return sign.role == Role::fallback && traits_of(sign).fallback == way;
        });
    };
    // A job that uses torch may import TensorFlow only for TensorBoard.
    if (const Sign* cpu = first_about(Fallback::cpu); cpu != nullptr && !evidence.uses_gpu) return *cpu;
    const Sign* tcp = first_about(Fallback::tcp);
    if (tcp == nullptr || !evidence.has_several_nodes) return std::nullopt;
    const Sign* reason = first_about(Fallback::reason_for_tcp);
    return reason == nullptr ? *tcp : *reason;
}

/// A program may log an error as a warning and then exit.
std::optional<Sign> warning_just_before(const Sign& end, const Evidence& evidence) {
    constexpr std::uint64_t nearby = 10;
    const Sign* warning = find_first(evidence.signs, [&](const Sign& sign) {
        return sign.is_warning && sign.role == Role::cause && sign.order < end.order && sign.file == end.file &&
               sign.progress_before == end.progress_before && end.line_number <= sign.last_line_number + nearby;
    });
    return warning == nullptr ? std::optional<Sign>() : *warning;
}

std::optional<Sign> choose_cause(const Signs& fatal, const std::optional<Sign>& fallback, const Evidence& evidence) {
    if (const Sign* cause = first_cause(fatal)) {
        const bool follows_from_fallback = traits_of(*cause).may_end_a_hang ||
                                           (fallback && traits_of(*cause).follows == traits_of(*fallback).fallback);
        return fallback && follows_from_fallback ? fallback : *cause;
    }
    for (const Role role : {Role::symptom, Role::ending, Role::alarm}) {
        if (const Sign* end = first_with_role(fatal, {role})) return warning_just_before(*end, evidence).value_or(*end);
    }
    return fallback;
}

void add_once(const Sign& sign, const Verdict& verdict, Signs& list) {
    const auto is_same = [&](const Sign& other) { return other.problem == sign.problem; };
    if (list.size() < other_findings_limit && !has_any(list, is_same) && !(verdict.cause && is_same(*verdict.cause)))
        list.push_back(sign);
}

}  // namespace

Verdict judge(const Evidence& evidence) {
    const Signs fatal = fatal_signs(evidence);
    const auto fallback = slow_fallback(evidence);
    Verdict verdict{choose_cause(fatal, fallback, evidence), {}, {}};
    if (fallback) add_once(*fallback, verdict, verdict.warnings);
    for (const Sign& sign : evidence.signs) {
        const bool is_fatal = has_any(fatal, [&](const Sign& other) { return other.order == sign.order; });
        const bool was_outlived = sign.role != Role::fallback && sign.problem->blame != Blame::unknown &&
                                  (sign.is_warning || was_survived(sign, evidence));
        if (is_fatal ? sign.role == Role::setup : was_outlived) {
            add_once(sign, verdict, verdict.warnings);
        } else if (is_fatal && sign.role < Role::ending) {
            add_once(sign, verdict, verdict.consequences);
        }
    }
    return verdict;
}

}  // namespace gpuenv::explain
