#include "explain/survival.hpp"

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

// In lines of ordinary output. A script's last echoes are a few, and a page is a program at work.
constexpr std::uint64_t a_line_or_two = 2;
constexpr std::uint64_t a_few_lines = 8;
constexpr std::uint64_t half_a_page = 25;
constexpr std::uint64_t a_page = 60;

bool names_a_blame(const Sign& sign) {
    return !sign.has_role({Role::fallback, Role::probe, Role::lasting, Role::setup, Role::complaint}) &&
           !sign.is_blamed_on({Blame::unknown});
}

bool reports_a_death(const Sign& sign) {
    return sign.has_role({Role::kill, Role::stall, Role::symptom, Role::ending});
}

bool may_have_peers(const Sign& sign) {
    return sign.speaker.rank || sign.speaker.task;
}

/// A script's header, with nvidia-smi and all the variables, can fill a few pages.
bool has_worked_elsewhere(const Sign& sign) {
    return sign.sequel.has_progress_elsewhere || sign.sequel.lines_elsewhere > 4 * a_page;
}

/// Whether the shell's complaint is about a command that usually is the job's work, and not about a helper.
bool names_the_work(const Sign& sign) {
    constexpr std::array marks{"python",  ".py",    ".sh: ", "run: ", "mpiexec", "accelerate", "deepspeed",
                               "Rscript", "matlab", "julia", "java",  ": ./",    "syntax",     "unbound"};
    // The script's own name comes before the line's number.
    const std::string_view line = sign.line;
    const std::string_view rest = line.substr(mentions(line, ": line ") ? line.find(": line ") : 0);
    return has_any(marks, [&](const char* mark) { return mentions(rest, mark); });
}

/// These commands only tidy up or look around, and a script goes on without them.
bool comes_from_a_helper(const Sign& sign) {
    constexpr std::array helpers{
        "find: ", "ls: ", "cp: ", "mv: ",  "ln: ",    "cat: ",   "grep: ",  "head: ",  "tail: ", "sed: ",
        "wc: ",   "du: ", "df: ", "tee: ", "mkdir: ", "chmod: ", "chown: ", "touch: ", "stat: ", "which: "};
    return starts_with_any(sign.line, helpers);
}

/// It says that the job has no GPU that works.
bool lacks_gpu(const Sign& sign) {
    return sign.has_role({Role::lasting, Role::probe}) || sign.is_blamed_on({Blame::gpu}) ||
           sign.traits().fallback == Fallback::cpu || sign.traits().follows == Fallback::cpu;
}

/// What the log shows after one sign.
struct Aftermath {
    const Sign& sign;
    const Evidence& evidence;
    const Sign* death;  ///< The next report of one that was not itself outlived.

    template <typename Match>
    [[nodiscard]] const Sign* first(Match match) const {
        return find_first(evidence.signs, [&](const Sign& other) {
            return other.order > sign.order && !other.is_warning && match(other);
        });
    }
    /// Until the end of the log, if `other` is null.
    [[nodiscard]] std::uint64_t progress_until(const Sign* other) const {
        const std::uint64_t then = other == nullptr ? evidence.progress : other->progress_before;
        return then - std::min(then, sign.progress_before);
    }
    [[nodiscard]] const Sign* cause_after_progress() const {
        return first(
            [&](const Sign& other) { return names_a_blame(other) && progress_until(&other) >= some_progress; });
    }
    [[nodiscard]] bool has_succeeded() const {
        return evidence.ends_in_success && progress_until(nullptr) >= some_progress;
    }
};

/// A script goes on after a failed command, so that is the end only if nearly nothing follows.
bool outlived_command(const Aftermath& after) {
    const Sign& sign = after.sign;
    const Sign* failure =
        after.first([](const Sign& other) { return other.traits().is_any_failure && other.role != Role::alarm; });
    if (after.progress_until(failure) > 0) return true;
    const std::uint64_t lines = sign.sequel.lines;
    const std::uint64_t lines_elsewhere = sign.sequel.lines_elsewhere;
    if (!sign.traits().prepares && !lacks_gpu(sign) && !mentions(sign.line, ": cd: ")) {
        if (failure != nullptr) return lines > half_a_page;
        // A stray word is not the job's work, so any output shows that the script got past it.
        if (sign.problem == &problem_called("script-error") && sign.line.ends_with("command not found") &&
            lines + lines_elsewhere > 0)
            return true;
        return lines > a_few_lines || has_worked_elsewhere(sign) ||
               (lines_elsewhere > half_a_page && !names_the_work(sign));
    }
    // The job may not need that module, that directory or that GPU at all.
    if (failure != nullptr) return lines > a_few_lines || lines_elsewhere > half_a_page;
    return after.evidence.ends_in_success || lines > 0 || lines_elsewhere > a_line_or_two;
}

/// Healthy logs are full of such words, so they count only as the job's last ones.
bool outlived_alarm(const Aftermath& after) {
    const Sign& sign = after.sign;
    const Sign* death = after.death;
    if (after.progress_until(death) >= some_progress) return true;
    if (death != nullptr) return sign.sequel.lines > a_page;
    // The job has already gone on after the same complaint, and now says that it is done.
    const bool has_recurred =
        sign.count > half_a_page || (sign.count > 1 && sign.last_line_number >= sign.line_number + sign.count);
    if (has_recurred && after.evidence.ends_in_success && sign.is_blamed_on({Blame::unknown})) return true;
    if (comes_from_a_helper(sign))
        return after.evidence.ends_in_success || sign.sequel.lines > a_line_or_two ||
               sign.sequel.lines_elsewhere > half_a_page;
    const bool has_worked = has_worked_elsewhere(sign);
    if (sign.traits().is_caught || mentions(sign.line, "failed with error") || mentions(sign.line, "Error running"))
        return (has_worked && after.evidence.ends_in_success) || sign.sequel.lines > half_a_page;
    if (sign.role == Role::complaint) {
        // After pages of work, little more than the closing message is left to print.
        const std::uint64_t closing = sign.line_number + sign.sequel.lines_elsewhere > a_page ? 1 : a_few_lines / 2;
        return has_worked || sign.sequel.lines > (after.evidence.ends_in_success ? closing : a_few_lines * 2);
    }
    return after.evidence.ends_in_success || sign.sequel.lines > a_line_or_two || sign.sequel.lines_elsewhere > a_page;
}

/// One process went on to an exception that has nothing to do with this sign.
bool is_superseded(const Aftermath& after) {
    const Sign& sign = after.sign;
    const bool may_be_noise = sign.is_blamed_on({Blame::environment}) || sign.traits().is_any_exception ||
                              (sign.reaches_top && sign.is_blamed_on({Blame::program}));
    if (!may_be_noise || sign.is_chained || may_have_peers(sign)) return false;
    const Sign* last = after.first([](const Sign& other) {
        return other.reaches_top && names_a_blame(other) && !other.is_blamed_on({Blame::network});
    });
    return last != nullptr && !follows_from(*last, sign);
}

/// Progress alone does not show it: other ranks may go on for a while, and buffered output comes late.
bool outlived_error(const Aftermath& after) {
    const Sign& sign = after.sign;
    const Evidence& evidence = after.evidence;
    if (sign.is_uncaught) return false;
    if (is_superseded(after)) return true;
    const Sign* death = after.death;
    const Sign* later_cause = after.cause_after_progress();
    const std::uint64_t progress = after.progress_until(death);
    const bool has_failed = death != nullptr && death->role != Role::kill && !death->traits().is_cancellation;

    if (!has_failed && !may_have_peers(sign)) {
        // Bars go to standard error, which is not buffered.
        if (sign.sequel.bars >= long_progress / 2) return true;
        // Libraries report what they cannot load, and programs what they have caught.
        const bool is_doubtful =
            sign.role == Role::symptom || (sign.role == Role::likely && !sign.is_blamed_on({Blame::unknown}));
        const bool may_be_caught =
            !sign.reaches_top && (sign.ends_traceback || is_doubtful || sign.traits().is_any_exception ||
                                  sign.is_blamed_on({Blame::environment}));
        const bool has_gone_on = progress >= some_progress || sign.sequel.lines > a_page ||
                                 (has_worked_elsewhere(sign) && evidence.ends_in_success);
        if (may_be_caught && has_gone_on) return true;
        // A server or a loop has caught it time and again, until Slurm ended the job.
        if (may_be_caught && death != nullptr && sign.traits().is_any_exception && sign.count > half_a_page)
            return true;
    }
    // It has come before, and did no harm then.
    const bool is_routine = !sign.reaches_top && has_any(evidence.signs, [&](const Sign& other) {
        return other.problem == sign.problem && other.progress_before < sign.progress_before;
    });
    if (is_routine && progress > 0 && death == nullptr && evidence.ends_in_success) return true;

    if (progress < some_progress) return false;
    // A network error may only mean that this sign's process has died.
    if (later_cause != nullptr && !later_cause->is_blamed_on({Blame::network})) return true;
    // After a crash come the program's buffered output, and the script's "Done".
    if (death == nullptr && later_cause == nullptr) return after.has_succeeded() && !sign.reaches_top;
    return progress >= long_progress && !may_have_peers(sign) && (death == nullptr || !death->traits().is_any_failure);
}

/// Whether the job went on after the sign, and then ended in another way.
bool was_outlived(const Aftermath& after) {
    const Sign& sign = after.sign;
    if (sign.is_warning) return true;
    switch (sign.role) {
        case Role::kill:
            // A requeued job starts again in the same file.
            return !sign.traits().may_end_a_hang && (after.cause_after_progress() != nullptr || after.has_succeeded());
        case Role::ending:
            // Other ranks may go on after a launcher's report, but nothing does after an interrupt.
            return (after.death != nullptr || sign.ends_traceback) &&
                   after.progress_until(after.death) >= long_progress;
        case Role::lasting:
        case Role::fallback:
        case Role::probe:
            return true;
        case Role::setup:
            return outlived_command(after);
        case Role::complaint:
        case Role::alarm:
            return outlived_alarm(after);
        default:
            return outlived_error(after);
    }
}

/// Whether the file's opening came again after the sign, and what followed has a story of its own. A script may also
/// print its opening once more before it exits, and so may a rank that is late.
bool has_run_again(const Aftermath& after) {
    const Sign& sign = after.sign;
    if (!sign.sequel.restart) return false;
    if (may_have_peers(sign) && !reports_a_death(sign) && (after.death == nullptr || !after.death->sequel.restart))
        return false;
    if (after.evidence.progress >= *sign.sequel.restart + some_progress) return true;
    const auto is_in_new_run = [&](const Sign& other) { return other.file == sign.file && !other.sequel.restart; };
    const Sign* death = after.first([&](const Sign& other) { return is_in_new_run(other) && reports_a_death(other); });
    return (death != nullptr && death->traits().is_cancellation) || after.first([&](const Sign& other) {
        return is_in_new_run(other) && (names_a_blame(other) || other.reaches_top);
    }) != nullptr;
}

bool reacts_to(const Sign& end, const Sign& sign) {
    // Slurm also cancels a step whose task has crashed, and may report that crash only afterwards.
    const bool is_cancelled = end.traits().is_cancellation && sign.traits().may_follow_cancellation &&
                              sign.progress_before < end.progress_before + long_progress;
    return end.file == sign.file && (end.role == Role::kill || is_cancelled);
}

}  // namespace

bool follows_from(const Sign& end, const Sign& early) {
    const bool needs_gpu =
        end.traits().follows == Fallback::cpu || end.traits().node_fault == NodeFault::may_be_gpu ||
        (end.concerns_devices && (end.traits().is_any_exception || end.is_blamed_on({Blame::unknown})));
    if (lacks_gpu(early) && needs_gpu) return true;
    switch (early.role) {
        case Role::probe:
        case Role::fallback:
            return false;
        case Role::lasting:
            return end.is_blamed_on({Blame::gpu, Blame::unknown}) ? !end.traits().is_cancellation
                                                                  : end.concerns_devices;
        case Role::setup:
            return early.traits().prepares && end.is_blamed_on({Blame::environment});
        default:
            // The next command misses the file that the failed one should have written.
            return (end.traits().lacks_input && (early.reaches_top || !early.ends_traceback)) ||
                   (early.is_blamed_on({Blame::environment}) && end.is_blamed_on({Blame::environment}));
    }
}

std::vector<Fate> fates_of(const Evidence& evidence) {
    const std::vector<Sign>& signs = evidence.signs;
    std::vector<Fate> fates(signs.size(), Fate::fatal);
    // From the end, because a sign's fate depends on what came after it.
    const Sign* death = nullptr;
    bool is_before_requeue = false;
    for (std::size_t at = signs.size(); at-- > 0;) {
        const Aftermath after{signs[at], evidence, death};
        if (has_run_again(after)) {
            fates[at] = Fate::old_run;
        } else if (is_before_requeue || was_outlived(after)) {
            fates[at] = Fate::outlived;
        }
        if (signs[at].role == Role::kill && fates[at] == Fate::outlived) is_before_requeue = true;
        if (reports_a_death(signs[at]) && fates[at] != Fate::outlived) death = &signs[at];
    }
    for (std::size_t end = 0; end < signs.size(); ++end) {
        for (std::size_t at = end + 1; fates[end] == Fate::fatal && at < signs.size(); ++at) {
            if (fates[at] == Fate::fatal && reacts_to(signs[end], signs[at])) fates[at] = Fate::reaction;
        }
    }
    return fates;
}

}  // namespace gpuenv::explain
