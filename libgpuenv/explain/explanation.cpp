#include "explain/explanation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "explain/confirm.hpp"
#include "explain/log_reader.hpp"
#include "explain/log_text.hpp"
#include "explain/node_notes.hpp"
#include "record/record.hpp"
#include "record/store.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

void read_log(const std::string& file, LogReader& reader) {
    if (file == "-") return reader.read(STDIN_FILENO, "standard input");
    const Descriptor log(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!log) refuse("cannot read {}: {}", file, errno_text());
    reader.read(log.get(), file);
}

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

Json finding_json(const Sign& sign, const char* severity, const Surroundings& surroundings) {
    const auto& [task, rank, named_node] = sign.speaker;
    const Strings nodes = expand_hostlist(surroundings.job ? surroundings.job->nodes : "");
    return {{"id", sign.problem->id},
            {"severity", severity},
            {"message", sign.problem->message},
            {"fix", sign.problem->fix},
            {"blame", blame_name(sign.problem->blame)},
            {"line", sign.line},
            {"line_number", sign.line_number == 0 ? Json() : Json(sign.line_number)},
            {"file", or_null(sign.file)},
            {"count", sign.count},
            {"rank", or_null(rank ? rank : task)},
            {"node", or_null(nodes.size() == 1 ? nodes.front() : named_node)},
            {"confirmed", false}};
}

Json findings_json(const Verdict& verdict, const Confirmation& confirmation, const Surroundings& surroundings) {
    Json findings = Json::array();
    if (verdict.cause) {
        findings.push_back(finding_json(*verdict.cause, "error", surroundings));
        findings[0]["confirmed"] = confirmation.is_confirmed;
        if (!confirmation.fix.empty()) findings[0]["fix"] = confirmation.fix;
    }
    for (const Sign& sign : verdict.warnings) findings.push_back(finding_json(sign, "warning", surroundings));
    for (const Sign& sign : verdict.consequences) {
        findings.push_back(finding_json(sign, "note", surroundings));
        findings.back()["fix"] = "";
    }
    return findings;
}

}  // namespace

Explanation explain_failure(const std::string& subject, const Path& config_file, const Environment& environment) {
    Surroundings surroundings{config_file, environment, std::nullopt};
    Strings files{subject};
    if (is_job_id(subject)) {
        find_job(subject, surroundings);
        const std::vector<Path> found = output_files(*surroundings.job);
        files.assign(found.begin(), found.end());
    } else if (subject != "-") {
        require_log(subject);
    }
    LogReader reader;
    for (const std::string& file : files) read_log(file, reader);
    Evidence evidence = reader.evidence();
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
