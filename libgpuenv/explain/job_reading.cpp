#include "explain/job_reading.hpp"

#include "base/error.hpp"
#include "explain/log_files.hpp"
#include "explain/log_text.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

/// Before 23.02, Slurm fails such a job as it starts, and says why only in slurmd's log.
std::optional<Sign> missing_output_directory(const Surroundings& surroundings) {
    if (!surroundings.job || surroundings.has_record || surroundings.state != "FAILED") return std::nullopt;
    for (const std::string& pattern : surroundings.job->output) {
        const Path directory = Path(output_name(pattern, *surroundings.job)).parent_path();
        if (!directory.empty() && !mentions(directory.native(), "*") && !is_dir(directory)) {
            return Sign{.problem = &problem_called("missing-directory"),
                        .role = Role::cause,
                        .line = quotable(fmt::format("Parent directory {} does not exist", directory.native()))};
        }
    }
    return std::nullopt;
}

}  // namespace

JobReading read_and_judge(const OwnLogs& logs, const Surroundings& surroundings) {
    JobReading reading{read_logs(logs.files)};
    auto& [evidence, verdict, confirmation, is_no_text] = reading;
    if (surroundings.job && expand_hostlist(surroundings.job->nodes).size() > 1) evidence.has_several_nodes = true;
    add_slurms_word(surroundings, evidence);
    verdict = judge(evidence);

    const bool has_succeeded = surroundings.state == "COMPLETED";
    const bool has_known_cause = verdict.cause && verdict.blame() != Blame::unknown;
    is_no_text = evidence.starts_as_binary && (surroundings.job ? !verdict.cause && !has_succeeded : !has_known_cause);
    // Without a line to read, only the job's state can say that all went well.
    const bool status_tells = surroundings.exit_code == 126 || surroundings.exit_code == 127;
    if (evidence.lines == 0 && !status_tells &&
        (verdict.cause ? verdict.cause->traits().is_any_failure : !has_succeeded))
        verdict.cause = missing_output_directory(surroundings).value_or(Sign{.problem = &problem_called("no-output")});
    // A job that ended well is not blamed for lines that may be another's.
    if (logs.is_in_doubt && has_succeeded && verdict.cause) {
        verdict.warnings.insert(verdict.warnings.begin(), *std::exchange(verdict.cause, std::nullopt));
        verdict.consequences.clear();
    }
    confirmation = confirm(verdict, surroundings, logs.is_in_doubt);
    confirmation.checked.insert(confirmation.checked.end(), logs.remarks.begin(), logs.remarks.end());
    if (verdict.cause && verdict.cause->problem == &problem_called("no-output")) {
        if (surroundings.job && !logs.files.empty())
            confirmation.fix =
                "The job's output is empty. If its script writes a log of its own, run: gpuenv explain FILE";
        if (logs.has_lost_one) confirmation.fix = "Give each job its own output file, as with --output=%x-%j.out";
        if (is_active(surroundings.state)) confirmation.fix = "Wait. The job has not ended.";
    }
    return reading;
}

Surroundings surroundings_of(const KnownJob& job, const JobOutcome& outcome, const NotesOfNodes& notes,
                             Surroundings command) {
    command.job = job.job;
    command.has_record = job.has_record;
    command.state = outcome.state;
    command.state_source = outcome.source;
    command.exit_code = outcome.exit_code.value_or(0);
    if (const auto told = note_for(job, notes)) {
        command.note = told->note;
        command.is_note_from_gate = told->is_from_gate;
    }
    command.drains = drains_since(job, notes);
    return command;
}

JobOutcome outcome_with(const KnownJob& job, const OwnLogs& logs) {
    return outcome_of(job, job.slurm ? std::nullopt : ends_of(logs.files));
}

bool LogBudget::take(const Strings& files) {
    std::uintmax_t total = 0;
    for (const std::string& file : files) {
        std::error_code error;
        const std::uintmax_t size = std::filesystem::file_size(file, error);
        total += error ? 0 : size;
    }
    if (total > std::min(bytes_, bytes_for_one_)) return false;
    bytes_ -= total;
    return true;
}

std::vector<QuickLook> without_logs(const std::vector<KnownJob>& jobs) {
    std::vector<QuickLook> looks;
    looks.reserve(jobs.size());
    for (const KnownJob& job : jobs) looks.push_back({outcome_of(job, std::nullopt)});
    return looks;
}

QuickLook look_at(const KnownJob& job, LogFinder& finder, const NotesOfNodes& notes, LogBudget& budget) {
    QuickLook look{outcome_of(job, std::nullopt)};
    if (is_active(look.outcome.state) || !budget.has_time()) return look;
    const OwnLogs logs = finder.logs_of(job);
    look.outcome = outcome_with(job, logs);
    if (!budget.take(logs.files)) return look;
    try {
        const JobReading reading = read_and_judge(logs, surroundings_of(job, look.outcome, notes, {}));
        look.is_read = !reading.is_no_text;
        look.cause = reading.verdict.cause;
    } catch (const Error&) {
        look.is_read = false;  // One unreadable log must not hide the other jobs.
    }
    return look;
}

Json count_states(const std::vector<KnownJob>& tasks, const std::vector<QuickLook>& looks) {
    std::map<std::string, std::size_t> counts;
    for (std::size_t at = 0; at < tasks.size(); ++at) {
        const std::string& state = looks.at(at).outcome.state;
        counts[state.empty() ? "UNKNOWN" : state] += tasks[at].numbers().size();
    }
    return counts;
}

std::string states_text(const Json& counts) {
    Strings parts;
    for (const auto& item : counts.items()) parts.push_back(item.value().dump() + " " + item.key());
    return join(parts, ", ");
}

}  // namespace gpuenv::explain
