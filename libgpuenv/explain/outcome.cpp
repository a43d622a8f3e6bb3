#include "explain/outcome.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace gpuenv::explain {
namespace {

constexpr off_t log_end_size = 64 << 10;

/// As a shell reports a child that a signal killed.
constexpr int killed_by(int signal) {
    return 128 + signal;
}

bool may_be_slurms_kill(const JobEnd& end) {
    return end.signal == SIGTERM || end.signal == SIGKILL || end.exit_code == killed_by(SIGTERM) ||
           end.exit_code == killed_by(SIGKILL);
}

/// "*** JOB 12 ON gpu7 CANCELLED AT 2026-03-01T14:05:09 DUE TO TIME LIMIT ***". Nothing if there is no such line, and
/// an empty state if the job may have run again.
Value state_in_log(const std::string& text, const JobRecord& job) {
    if (job.job.empty()) return std::nullopt;
    const bool was_killed = job.end.time != 0 && may_be_slurms_kill(job.end);
    Value state;
    for (const std::string& line : split(text, '\n')) {
        // A script outlives a step that is killed, but an srun that is the job does not.
        const bool is_about_job = mentions(line, fmt::format("*** JOB {} ON ", job.job)) ||
                                  (job.end.signal != 0 && mentions(line, fmt::format("*** STEP {}.0 ON ", job.job)));
        if (mentions(line, "Detected ") && mentions(line, "kill event") &&
            (mentions(line, fmt::format("={}.batch", job.job)) ||
             (job.end.signal != 0 && mentions(line, fmt::format("={}.0.", job.job)))))
            state = state.value_or("OUT_OF_MEMORY");
        if (!is_about_job || !mentions(line, " CANCELLED AT ")) continue;
        if (mentions(line, "DUE TO TIME LIMIT")) {
            state = "TIMEOUT";
        } else if (!mentions(line, "DUE TO ")) {
            state = "CANCELLED";
        } else if (job.end.time != 0 && !was_killed) {
            state.reset();  // It ran again, and ended by itself.
        } else if (was_killed && mentions(line, "DUE TO PREEMPTION")) {
            state = "PREEMPTED";
        } else {
            state = was_killed && mentions(line, "DUE TO NODE FAILURE") ? "NODE_FAIL" : "";
        }
    }
    return state;
}

std::string state_from_end(const JobEnd& end, bool has_log) {
    if (end.time == 0 || end.signal == SIGTERM || end.signal == SIGKILL) return "";
    // Slurm would have left a line.
    if (may_be_slurms_kill(end) && !has_log) return "";
    return end.exit_code == 0 && end.signal == 0 ? "COMPLETED" : "FAILED";
}

void take_status(const JobEnd& end, JobOutcome& outcome) {
    if (end.signal == 0) {
        outcome.exit_code = end.exit_code;
    } else {
        outcome.signal = end.signal;
    }
}

}  // namespace

JobOutcome outcome_of(const KnownJob& job, const Value& log_end) {
    const JobEnd& own = job.job.end;
    JobOutcome outcome;
    if (job.slurm) {
        const JobEnd& end = job.slurm->end;
        outcome = {.state = job.slurm->state, .seconds = job.slurm->seconds};
        if (end.time == 0 || job.slurm->job.time == 0) return outcome;
        // Slurm has 0:0 for a job that it killed and whose status it did not get. Before 25.11, sacct takes 128 off.
        const bool is_blank = end.exit_code == 0 && end.signal == 0 && outcome.state != "COMPLETED";
        if (own.time != 0 && (is_blank || own.exit_code == end.exit_code + 128)) {
            take_status(own, outcome);
        } else if (!is_blank) {
            take_status(end, outcome);
        }
        return outcome;
    }
    const Value logged = log_end ? state_in_log(*log_end, job.job) : std::nullopt;
    outcome.state = logged.value_or(state_from_end(own, log_end.has_value()));
    outcome.source = logged ? StateSource::log : StateSource::record;
    if (own.time != 0) {
        take_status(own, outcome);
        outcome.seconds = std::max(UnixTime{0}, own.time - job.job.time);
    }
    return outcome;
}

Value ends_of(const Strings& files) {
    Value ends;
    for (const std::string& file : files) {
        const Descriptor log(open(file.c_str(), O_RDONLY | O_CLOEXEC));
        const off_t size = log ? lseek(log.get(), 0, SEEK_END) : -1;
        if (size < 0) continue;
        std::string text(std::min(size, log_end_size), '\0');
        const ssize_t count = pread(log.get(), text.data(), text.size(), size - std::ssize(text));
        if (count >= 0) ends = ends.value_or("") + text.substr(0, count) + "\n";
    }
    return ends;
}

Json outcome_json(const JobOutcome& outcome) {
    constexpr std::array sources{"slurm", "record", "log"};
    return {{"state", or_null(outcome.state)},
            {"state_from", outcome.state.empty() ? Json() : Json(sources.at(static_cast<std::size_t>(outcome.source)))},
            {"exit_code", or_null(outcome.exit_code)},
            {"signal", or_null(outcome.signal)},
            {"seconds", or_null(outcome.seconds)}};
}

std::string duration_text(std::int64_t seconds) {
    const std::string rest = fmt::format("{:02}:{:02}", seconds % one_hour / one_minute, seconds % one_minute);
    if (seconds >= one_day) return fmt::format("{}-{:02}:{}", seconds / one_day, seconds % one_day / one_hour, rest);
    if (seconds >= one_hour) return fmt::format("{}:{}", seconds / one_hour, rest);
    return rest.substr(rest.starts_with('0') ? 1 : 0);
}

}  // namespace gpuenv::explain
