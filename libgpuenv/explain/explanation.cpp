#include "explain/explanation.hpp"

#include "explain/confirm.hpp"
#include "explain/findings.hpp"
#include "explain/log_files.hpp"
#include "explain/node_notes.hpp"
#include "record/record.hpp"
#include "record/store.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

/// A damaged record only means that there is less to go by.
std::optional<JobRecord> readable_record(const std::string& id, const Environment& environment,
                                         const SlurmSite& slurm) try {
    return RecordStore(environment).find_only_in(id, slurm.cluster());
} catch (const Error&) {
    return std::nullopt;
}

/// Puts together the job's record and what Slurm knows.
void find_job(const std::string& id, Surroundings& surroundings) {
    const SlurmSite slurm = SlurmSite::of_users_jobs(surroundings.environment);
    const auto known = ask_slurm_about(id, slurm);
    auto record = readable_record(known ? known->job.title() : id, surroundings.environment, slurm);
    // That of another task of the array, which ran under other rules.
    if (record && known && record->job.empty() && record->partition != known->job.partition) record.reset();
    JobRecord& job = surroundings.job.emplace(record ? *record : known ? known->job : JobRecord());
    surroundings.has_record = record.has_value();
    if (known) {
        surroundings.state = known->state;
        surroundings.note = gate::note_in(known->comment);
        job.job = known->job.job;
        if (job.nodes.empty()) job.nodes = known->job.nodes;
        if (job.output.empty()) job.output = known->job.output;
    }
    if (!record && !known) job.job = id;
    if (!surroundings.note || surroundings.note->kind == gate::JobNote::Kind::memory_held) {
        if (auto reported = note_from_nodes(job, slurm, surroundings.config_file))
            surroundings.note = std::move(reported);
    }
    if (job.output.empty()) job.output.push_back(Path(job.directory) / fmt::format("slurm-{}.out", job.title()));
    if (!record && !known && output_files(job).empty()) {
        throw Error(
            Exit::unchecked,
            fmt::format(
                "job {} has no record, and Slurm does not know it; give its output instead: gpuenv explain FILE", id));
    }
}

}  // namespace

Explanation explain_failure(const std::string& subject, const Path& config_file, const Environment& environment) {
    Surroundings surroundings{config_file, environment, std::nullopt};
    Strings files;
    if (is_job_id(subject)) {
        find_job(subject, surroundings);
        const std::vector<Path> found = output_files(*surroundings.job);
        files.assign(found.begin(), found.end());
    } else {
        files = logs_named_by(subject);
    }
    Evidence evidence = read_logs(files);
    if (surroundings.job && expand_hostlist(surroundings.job->nodes).size() > 1) evidence.has_several_nodes = true;
    add_slurms_word(surroundings, evidence);

    Verdict verdict = judge(evidence);
    // No rule can match in an archive or in UTF-16, so the log would look healthy.
    const bool has_known_cause = verdict.cause && verdict.blame() != Blame::unknown;
    if (evidence.starts_as_binary &&
        (surroundings.job ? !verdict.cause && surroundings.state != "COMPLETED" : !has_known_cause)) {
        refuse(
            "{} is not text; convert it first, as in `zcat FILE | gpuenv explain -`, or with `iconv -f UTF-16`; "
            "otherwise give the job's id, or its output file such as slurm-ID.out",
            subject == "-" ? "standard input" : join(files, ", "));
    }
    // Without a line to read, only Slurm can say that all went well.
    if (evidence.lines == 0 &&
        (verdict.cause ? verdict.cause->problem->traits.is_any_failure : surroundings.state != "COMPLETED"))
        verdict.cause = Sign{.problem = &problem_called("no-output")};
    Confirmation confirmation = confirm(verdict, evidence, surroundings);
    if (files.empty()) {
        for (const std::string& pattern : surroundings.job->output)
            confirmation.checked.push_back(
                fmt::format("There is no file {}.", output_name(pattern, *surroundings.job)));
    }

    const Blame blame = verdict.blame();
    return {{{"blame", blame_name(blame)},
             {"confirmed", confirmation.is_confirmed},
             {"job", surroundings.job ? Json(surroundings.job->title()) : Json()},
             {"profile", or_null(surroundings.job ? surroundings.job->profile : "")},
             {"state", or_null(surroundings.state)},
             {"files", files},
             {"lines", evidence.lines},
             {"checked", confirmation.checked},
             {"findings", findings_json(verdict, confirmation, surroundings)}},
            blame == Blame::none      ? Exit::fine
            : blame == Blame::unknown ? Exit::unchecked
                                      : Exit::problem};
}

}  // namespace gpuenv::explain
