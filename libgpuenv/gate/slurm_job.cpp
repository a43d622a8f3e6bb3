#include "gate/slurm_job.hpp"

#include "gate/drain.hpp"

namespace gpuenv::gate {
namespace {

/// The comment is asked for by itself, because a user's text could pose as a row of a table.
void write_note(const SlurmSite& slurm, const JobStatus& job, const JobNote& note) {
    const Value text = slurm.ask({"squeue", "--noheader", "--states=all", "--jobs=" + job.exact_id, "--format=%k"});
    if (!text) return;
    const std::string comment(trimmed(*text) == "(null)" ? "" : trimmed(*text));
    (void)slurm.ask({"scontrol", "update", "JobId=" + job.exact_id, "Comment=" + with_note(comment, note)});
}

}  // namespace

bool JobStatus::deserves_another_run() const {
    return is_batch && may_be_requeued && restarts < most_restarts &&
           starts_with_any(reason, std::array{"NonZeroExitCode", "JobLaunchFailure", "RaisedSignal"});
}

std::optional<JobStatus> ask_about_job(const SlurmSite& slurm, const std::string& job) {
    const Value listing = slurm.ask({"squeue", "--noheader", "--states=all", "--jobs=" + job,
                                     "--Format=JobID:|,JobArrayID:|,BatchFlag:|,Requeue:|,RestartCnt:|,Reason:|"});
    for (const std::string& line : split(listing.value_or(""), '\n')) {
        const Strings row = split(line, '|');
        if (row.size() < 6 || row[0] != job) continue;
        return JobStatus{.exact_id = row[1],
                         .is_batch = row[2] != "0",
                         .may_be_requeued = row[3] == "1",
                         .restarts = parse_number(row[4]).value_or(most_restarts),
                         .reason = row[5]};
    }
    return std::nullopt;
}

Strings jobs_running_on(const SlurmSite& slurm, const std::string& node) {
    return words(
        slurm.ask({"squeue", "--noheader", "--all", "--states=running,suspended", "--nodelist=" + node, "--format=%A"})
            .value_or(""),
        "\n");
}

void tell_job(const SlurmSite& slurm, const std::string& job, const JobNote& note) {
    (void)slurm.ask({"scontrol", "notify", job, note.text()});
    if (const auto status = ask_about_job(slurm, job)) write_note(slurm, *status, note);
}

void tell_ended_job(const SlurmSite& slurm, const std::string& job, const std::string& finding, bool may_requeue,
                    Strings& notices) {
    const auto status = ask_about_job(slurm, job);
    if (!status) return;
    // Of two nodes that ask at once, the second is refused, because the job is pending.
    if (may_requeue && status->deserves_another_run() && slurm.ask({"scontrol", "requeue", status->exact_id}))
        notices.push_back(fmt::format("job {} is requeued, because its GPU failed", status->exact_id));
    write_note(slurm, *status, {JobNote::Kind::requeued, finding});
}

void list_in_node_comment(const SlurmSite& slurm, const std::string& node,
                          const std::vector<health::JobFault>& faults) {
    const TextMap comments = node_comments(slurm, node);
    const std::string comment = text_of(comments, node);
    if (comments.contains(node) && (comment.empty() || comment.starts_with(reason_prefix)))
        (void)slurm.ask({"scontrol", "update", "NodeName=" + node, "Comment=" + list_of_faults(faults)});
}

TextMap node_comments(const SlurmSite& slurm, const std::string& nodes) {
    const Value rows =
        slurm.ask({"sinfo", "--noheader", "--all", "--Node", "--nodes=" + nodes, "--Format=NodeList:|,Comment:0"});
    TextMap comments;
    for (const std::string& row : split(rows.value_or(""), '\n')) {
        const std::string_view comment = trimmed(std::string_view(row).substr(row.find('|') + 1));
        comments[row.substr(0, row.find('|'))] = comment == "(null)" ? "" : comment;
    }
    return comments;
}

}  // namespace gpuenv::gate
