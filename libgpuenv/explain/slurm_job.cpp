#include "explain/slurm_job.hpp"

#include "gate/drain.hpp"

namespace gpuenv::explain {
namespace {

/// `fields` has scontrol's names.
SlurmJob job_from(const TextMap& fields) {
    SlurmJob found;
    JobRecord& job = found.job;
    job.job = text_of(fields, "JobId");
    if (parse_number(text_of(fields, "ArrayTaskId"))) {
        job.array_job = text_of(fields, "ArrayJobId");
        job.array_task = text_of(fields, "ArrayTaskId");
    }
    job.name = text_of(fields, "JobName");
    job.time = seconds_in(text_of(fields, "StartTime"));
    job.partition = text_of(fields, "Partition");
    job.nodes = text_of(fields, "NodeList");
    if (job.nodes == "(null)" || job.nodes == "None assigned") job.nodes.clear();
    job.directory = text_of(fields, "WorkDir");
    for (const char* stream : {"StdOut", "StdErr"}) {
        if (const std::string file = text_of(fields, stream); !file.empty())
            job.output.push_back(Path(job.directory) / file);
    }
    // Such as "CANCELLED by 1000".
    found.state = text_of(fields, "JobState").substr(0, text_of(fields, "JobState").find(' '));
    found.comment = text_of(fields, "Comment");
    return found;
}

std::vector<SlurmJob> jobs_in_controller(const std::string& id, const SlurmSite& slurm) {
    std::vector<TextMap> blocks;
    for (const std::string& line :
         split(slurm.ask({"scontrol", "show", "job", id}, times_as_seconds()).value_or(""), '\n')) {
        if (line.starts_with("JobId=")) blocks.emplace_back();
        // These are last on their lines, and may have spaces.
        constexpr std::array free_texts{"JobName", "WorkDir", "StdOut", "StdErr", "Comment", "Command"};
        for (const std::string& word : blocks.empty() ? Strings() : words(line)) {
            const std::string key = word.substr(0, word.find('='));
            if (key == word) continue;
            const bool is_free_text = contains(free_texts, key);
            blocks.back().emplace(
                key, is_free_text ? line.substr(line.find(key + "=") + key.size() + 1) : word.substr(key.size() + 1));
            if (is_free_text) break;
        }
    }
    std::vector<SlurmJob> found;
    std::transform(blocks.begin(), blocks.end(), std::back_inserter(found), job_from);
    return found;
}

std::vector<SlurmJob> jobs_in_accounting(const std::string& id, const SlurmSite& slurm) {
    const Strings keys{"JobId",   "Title",   "JobState", "StartTime", "Partition", "NodeList",
                       "JobName", "WorkDir", "Comment",  "StdOut",    "StdErr"};
    const auto ask = [&](const std::string& more_fields) {
        return slurm.ask(
            {"sacct", "--noheader", "--allocations", "--parsable2", "--delimiter=\x1f", "--jobs=" + id,
             "--format=JobIDRaw,JobID,State,Start,Partition,NodeList,JobName,WorkDir,Comment" + more_fields},
            times_as_seconds());
    };
    // Slurm before 24.05 refuses these two.
    Value rows = ask(",StdOut,StdErr");
    if (!rows) rows = ask("");
    std::vector<SlurmJob> found;
    for (const std::string& row : split(rows.value_or(""), '\n')) {
        const Strings values = split(row, '\x1f');
        TextMap fields;
        for (std::size_t at = 0; at < std::min(keys.size(), values.size()); ++at) fields[keys[at]] = values[at];
        if (const Strings ids = split(text_of(fields, "Title"), '_'); ids.size() == 2)
            fields.insert({{"ArrayJobId", ids[0]}, {"ArrayTaskId", ids[1]}});
        if (parse_number(text_of(fields, "JobId"))) found.push_back(job_from(fields));
    }
    return found;
}

}  // namespace

std::optional<SlurmJob> ask_slurm_about(const std::string& id, const SlurmSite& slurm) {
    std::vector<SlurmJob> found = jobs_in_controller(id, slurm);
    if (found.empty()) found = jobs_in_accounting(id, slurm);
    if (found.empty()) return std::nullopt;
    std::ranges::sort(found, {}, [](const SlurmJob& task) { return parse_number(task.job.array_task); });
    const SlurmJob* chosen = find_first(found, [](const SlurmJob& task) {
        return !task.job.array_job.empty() &&
               !contains(Strings{"COMPLETED", "COMPLETING", "RUNNING", "PENDING"}, task.state);
    });
    if (chosen == nullptr)
        chosen = find_first(found, [&](const SlurmJob& one) { return one.job.job == id && one.state != "PENDING"; });
    return chosen == nullptr ? found.front() : *chosen;
}

std::optional<std::vector<GateDrain>> drains_since(const JobRecord& job, const SlurmSite& slurm) {
    if (job.nodes.empty()) return std::nullopt;
    const Value rows = slurm.ask(
        {"sinfo", "--noheader", "--all", "--Node", "--nodes=" + job.nodes, "--format=%N %H %E"}, times_as_seconds());
    if (!rows) return std::nullopt;
    std::vector<GateDrain> drains;
    for (const std::string& row : split(*rows, '\n')) {
        const Strings parts = words(row);
        const std::string reason = parts.size() < 3 ? "" : join({parts.begin() + 2, parts.end()}, " ");
        // A node comes once for each partition that it is in.
        if (!reason.starts_with(gate::reason_prefix) || seconds_in(parts[1]) < job.time ||
            has_any(drains, [&](const GateDrain& known) { return known.node == parts[0]; }))
            continue;
        drains.push_back({parts[0], reason.substr(gate::reason_prefix.size())});
    }
    return drains;
}

}  // namespace gpuenv::explain
