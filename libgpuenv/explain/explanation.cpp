#include "explain/explanation.hpp"

#include "explain/array_report.hpp"
#include "explain/findings.hpp"
#include "explain/log_files.hpp"

namespace gpuenv::explain {
namespace {

Explanation explain_logs(const OwnLogs& logs, const JobOutcome& outcome, const Surroundings& surroundings) {
    auto [evidence, verdict, confirmation, is_no_text] = read_and_judge(logs, surroundings);
    if (is_no_text) {
        refuse(
            "{} is not text; convert it first, as in `zcat FILE | gpuenv explain -`, or with `iconv -f UTF-16`; "
            "otherwise give the job's id, or its output file such as slurm-ID.out",
            logs.files == Strings{"-"} ? "standard input" : join(logs.files, ", "));
    }
    check_with_software(verdict, evidence, surroundings, confirmation);
    // The files can bear out the line, but not that it is this job's.
    if (verdict.blame() == Blame::environment && logs.is_in_doubt) confirmation.is_confirmed = false;
    const Blame blame = verdict.blame();
    const auto& job = surroundings.job;
    Json report{{"blame", blame_name(blame)},
                {"confirmed", confirmation.is_confirmed},
                {"job", job ? Json(job->title()) : Json()},
                {"name", or_null(job ? job->name : "")},
                {"cluster", or_null(job ? job->cluster : "")},
                {"profile", or_null(job ? job->profile : "")}};
    report.update(outcome_json(outcome));
    report.update({{"files", logs.files},
                   {"lines", evidence.lines},
                   {"checked", confirmation.checked},
                   {"findings", findings_json(verdict, confirmation, surroundings)},
                   {"array", nullptr}});
    return {report, blame == Blame::none ? Exit::fine : blame == Blame::unknown ? Exit::unchecked : Exit::problem};
}

/// Of a job that nothing else is known of, there may be slurm-ID.out in this directory.
KnownJob job_by_its_file(const FoundJob& found, const Environment& environment) {
    KnownJob known;
    known.job.job = found.id;
    known.job.output = {fmt::format("slurm-{}.out", found.id)};
    // That file does not tell which cluster's job wrote it.
    const bool is_plainly_local =
        found.slurm.is_local() &&
        !has_any(RecordStore(environment).all(), [&](const JobRecord& record) { return record.title() == found.id; });
    if (is_plainly_local && !output_files(known.job).empty()) return known;
    throw Error(Exit::unchecked,
                fmt::format("job {}{} has no record, and Slurm does not know it; give its output instead: gpuenv "
                            "explain FILE",
                            found.id, is_plainly_local ? "" : " of cluster " + quote(found.slurm.cluster())));
}

Explanation explain_job(FoundJob found, const Surroundings& command) {
    if (found.jobs.empty()) found.jobs = {job_by_its_file(found, command.environment)};
    LogFinder finder = log_finder_for(found, command.environment);
    const NotesOfNodes notes = read_node_notes(found.jobs, found.slurm, command.config_file);
    const ArrayReport array = found.is_array ? report_on_array(found, finder, notes) : ArrayReport();

    KnownJob job = found.jobs.at(array.chosen);
    const bool has_software = add_software(job, found, command.environment);
    const OwnLogs logs = finder.logs_of(job);
    const JobOutcome outcome = outcome_with(job, logs);
    Surroundings surroundings = surroundings_of(job, outcome, notes, command);
    surroundings.has_record = has_software;
    Explanation explanation = explain_logs(logs, outcome, surroundings);
    explanation.json["array"] = array.json;
    if (!found.slurm.is_local())
        explanation.json["checked"].push_back(fmt::format("This is a job of cluster {}.", quote(job.job.cluster)));
    return explanation;
}

}  // namespace

Explanation explain_failure(const std::string& subject, const Path& config_file, const Environment& environment) {
    const Surroundings command{config_file, environment, std::nullopt};
    if (subject == "last") return explain_job(find_last_job(environment), command);
    if (is_job_id(subject)) return explain_job(find_job(subject, environment), command);
    return explain_logs({logs_named_by(subject)}, {}, command);
}

}  // namespace gpuenv::explain
