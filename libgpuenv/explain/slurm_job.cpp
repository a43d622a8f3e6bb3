#include "explain/slurm_job.hpp"

#include <sys/wait.h>

#include <csignal>
#include <ctime>

#include "base/error.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

/// Slurm's own limit for MaxArraySize.
constexpr int highest_task = 4'000'000;

struct JobField {
    const char* in_squeue;
    const char* in_sacct;
};

constexpr auto brief_fields = std::to_array<JobField>({{"JobID", "JobIDRaw"},
                                                       {"JobArrayID", "JobID"},
                                                       {"State", "State"},
                                                       {"exit_code", "ExitCode"},
                                                       {"UserID", "UID"},
                                                       {"SubmitTime", "Submit"},
                                                       {"StartTime", "Start"},
                                                       {"EndTime", "End"},
                                                       {"TimeUsed", "Elapsed"},
                                                       {"NodeList", "NodeList"},
                                                       {"Name", "JobName"}});
constexpr auto further_fields = std::to_array<JobField>(
    {{"Partition", "Partition"}, {"tres-alloc", "AllocTRES"}, {"WorkDir", "WorkDir"}, {"Comment", "Comment"}});
/// sacct refuses these before 24.05.
constexpr auto output_fields =
    std::to_array<JobField>({{"UserName", "User"}, {"StdOut", "StdOut"}, {"StdErr", "StdErr"}});
constexpr auto controllers_fields =
    std::to_array<JobField>({{"BatchFlag", nullptr}, {"RestartCnt", nullptr}, {"tres-per-node", nullptr}});

std::string value_in(const TextMap& fields, std::string_view key) {
    const std::string value = text_of(fields, key);
    return value == "(null)" || value == "N/A" || value == "None assigned" ? "" : value;
}

/// "2-03:04:05" or "4:05"
std::optional<std::int64_t> duration_in(const std::string& text) {
    constexpr std::array units{UnixTime{1}, one_minute, one_hour, one_day};
    const Strings parts = words(text, "-:");
    if (parts.size() < 2 || parts.size() > units.size()) return std::nullopt;
    std::int64_t seconds = 0;
    for (std::size_t at = 0; at < parts.size(); ++at)
        seconds += units.at(at) * parse_number(parts[parts.size() - 1 - at]).value_or(0);
    return seconds;
}

/// "3:0" or "0:9". Older releases of squeue print a wait status.
void read_exit_status(const std::string& text, JobEnd& end) {
    if (const Strings parts = split(text, ':'); parts.size() == 2) {
        end.exit_code = parse_number(parts[0]).value_or(0);
        end.signal = parse_number(parts[1]).value_or(0);
    } else if (const auto status = parse_number(text)) {
        end.exit_code = WIFEXITED(*status) ? WEXITSTATUS(*status) : 0;
        end.signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
    }
    if (end.signal >= NSIG) end.signal = 0;  // Slurm's own, as for a job that ran out of memory.
}

/// The count in "gres:gpu:a100:4", "gres/gpu:4" or "cpu=8,gres/gpu=4".
int gpus_in_tres(const std::string& list) {
    int most = 0;
    for (const std::string& entry : split(list, ',')) {
        Strings parts = words(entry, ":/=");
        std::erase(parts, "gres");
        if (!parts.empty() && parts[0] == "gpu") most = std::max(most, parse_number(parts.back()).value_or(1));
    }
    return most;
}

/// A record has no user's name, so its patterns take %u for any.
std::string with_user(std::string pattern, const std::string& user) {
    for (std::size_t mark = 0; !user.empty() && (mark = pattern.find('%', mark)) != std::string::npos;) {
        const bool is_user = pattern.compare(mark, 2, "%u") == 0;
        if (is_user) pattern.replace(mark, 2, user);
        mark += is_user ? user.size() : 2;
    }
    return pattern;
}

Strings output_of(const TextMap& fields, const JobRecord& job) {
    if (text_of(fields, "BatchFlag") == "0") return {};
    const std::string usual = Path(job.directory) / fmt::format("slurm-{}.out", job.title());
    Strings output;
    for (const char* stream : {"StdOut", "StdErr"}) {
        const std::string name = value_in(fields, stream);
        // For the default, squeue gives nothing, or a name that is wrong for a task of an array.
        if (name.empty() ? fields.contains("BatchFlag") && output.empty()
                         : name == fmt::format("{}/slurm-{}.out", job.directory, job.job)) {
            push_unique(output, usual);
        } else if (!name.empty()) {
            push_unique(output, Path(job.directory) / with_user(name, text_of(fields, "UserName")));
        }
    }
    return output;
}

template <typename... Lists>
std::optional<SlurmJobs> ask_for_jobs(const SlurmSite& slurm, const Strings& command, const Lists&... lists) {
    std::vector<JobField> wanted;
    (wanted.insert(wanted.end(), lists.begin(), lists.end()), ...);
    Strings names;
    names.reserve(wanted.size());
    for (const JobField& field : wanted) names.emplace_back(command[0] == "sacct" ? field.in_sacct : field.in_squeue);
    auto rows = slurm.rows(command, names);
    if (!rows) return std::nullopt;
    SlurmJobs jobs;
    for (Strings& row : *rows) {
        TextMap fields;
        for (std::size_t at = 0; at < wanted.size(); ++at) fields[wanted[at].in_squeue] = std::move(row[at]);
        if (parse_number(fields["JobID"])) jobs.push_back(slurm_job_from(fields));
    }
    return jobs;
}

std::optional<SlurmJobs> ask_controller(const std::string& selection, const SlurmSite& slurm) {
    return ask_for_jobs(slurm, {"squeue", "--all", "--states=all", selection}, brief_fields, further_fields,
                        output_fields, controllers_fields);
}

SlurmJobs ask_accounting_briefly(uid_t owner, const std::string& selection, const SlurmSite& slurm) {
    return ask_for_jobs(slurm, {"sacct", "--allocations", fmt::format("--uid={}", owner), selection}, brief_fields)
        .value_or(SlurmJobs());
}

/// Slurm also answers with the other components of a heterogeneous job, and with a task's whole range.
SlurmJobs only_those_called(const std::string& id, SlurmJobs jobs) {
    const Strings parts = split(id, '_');
    for (SlurmJob& one : jobs) {
        if (parts.size() == 2 && contains(one.unstarted_tasks, parse_number(parts[1]))) {
            one.job.array_task = parts[1];
            one.unstarted_tasks.clear();
        }
    }
    std::erase_if(jobs, [&](const SlurmJob& one) {
        return one.job.job != id && one.job.array_job != id && one.job.title() != id;
    });
    return jobs;
}

}  // namespace

bool is_active(std::string_view state) {
    constexpr std::array ended{"COMPLETED", "FAILED",    "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL",
                               "PREEMPTED", "BOOT_FAIL", "DEADLINE",  "REVOKED", "SPECIAL_EXIT"};
    return !state.empty() && !contains(ended, state);
}

bool is_failure(std::string_view state) {
    return !state.empty() && !is_active(state) && state != "COMPLETED";
}

std::vector<int> task_numbers(std::string_view list) {
    std::vector<int> numbers;
    for (const std::string& range : words(list.substr(0, list.find('%')), "[,]")) {
        const Strings parts = words(range, "-:");
        const auto first = parts.empty() ? std::nullopt : parse_number(parts[0]);
        if (!first) continue;
        const int last = std::min(highest_task, parts.size() > 1 ? parse_number(parts[1]).value_or(0) : *first);
        const int step = std::clamp(parts.size() > 2 ? parse_number(parts[2]).value_or(1) : 1, 1, highest_task);
        for (int number = *first; number <= last; number += step) numbers.push_back(number);
    }
    return numbers;
}

std::string task_list(std::vector<int> numbers) {
    std::ranges::sort(numbers);
    Strings ranges;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
        ranges.push_back(std::to_string(numbers[first]) + (first == last ? "" : fmt::format("-{}", numbers[last])));
    }
    return join(ranges, ",");
}

SlurmJob slurm_job_from(const TextMap& fields) {
    SlurmJob found;
    JobRecord& job = found.job;
    job.job = text_of(fields, "JobID");
    // "12", "12+1", "12_3" or "12_[3-9%2]"
    const std::string title = text_of(fields, "JobArrayID");
    found.leader = title.substr(0, title.find_first_of("_+"));
    if (const Strings ids = split(title, '_'); ids.size() == 2) {
        const std::vector<int> numbers = task_numbers(ids[1]);
        job.array_job = ids[0];
        job.array_task = std::to_string(numbers.empty() ? 0 : numbers.front());
        if (numbers.size() > 1) found.unstarted_tasks = numbers;
    }
    job.name = text_of(fields, "Name");
    job.partition = text_of(fields, "Partition");
    job.directory = text_of(fields, "WorkDir");
    // Such as "CANCELLED by 1000".
    found.state = text_of(fields, "State").substr(0, text_of(fields, "State").find(' '));
    // A job that has no nodes has a start too: the one that is expected, or the time when it was cancelled.
    if (found.state != "PENDING") job.nodes = value_in(fields, "NodeList");
    if (!job.nodes.empty()) {
        job.time = seconds_in(text_of(fields, "StartTime"));
        found.seconds = duration_in(text_of(fields, "TimeUsed"));
    }
    if (!is_active(found.state) || found.state == "COMPLETING") {
        found.end.time = seconds_in(text_of(fields, "EndTime"));
        read_exit_status(text_of(fields, "exit_code"), found.end);
    }
    job.output = output_of(fields, job);
    found.comment = value_in(fields, "Comment");
    found.owner = static_cast<uid_t>(parse_long_number(text_of(fields, "UserID")).value_or(-1));
    found.submitted = seconds_in(text_of(fields, "SubmitTime"));
    found.was_requeued = parse_number(text_of(fields, "RestartCnt")) > 0;
    found.gpus_per_node =
        std::max(gpus_in_tres(text_of(fields, "tres-per-node")),
                 expand_hostlist(job.nodes).size() == 1 ? gpus_in_tres(text_of(fields, "tres-alloc")) : 0);
    found.is_in_controller = fields.contains("BatchFlag");
    return found;
}

std::optional<SlurmJobs> jobs_in_controller(uid_t owner, const SlurmSite& slurm) {
    return ask_controller(fmt::format("--user={}", owner), slurm);
}

SlurmJobs jobs_in_accounting(uid_t owner, const Strings& ids, const SlurmSite& slurm) {
    return ids.empty() ? SlurmJobs() : ask_accounting_briefly(owner, "--jobs=" + join(ids, ","), slurm);
}

SlurmJobs jobs_in_accounting_since(uid_t owner, UnixTime time, const SlurmSite& slurm) {
    const UnixTime age = std::max(UnixTime{1}, std::time(nullptr) - time);
    return ask_accounting_briefly(owner, fmt::format("--starttime=now-{}", age), slurm);
}

SlurmJobs ask_slurm_about(const std::string& id, const SlurmSite& slurm) {
    SlurmJobs found = only_those_called(id, ask_controller("--jobs=" + id, slurm).value_or(SlurmJobs()));
    // slurmctld forgets an array's tasks one by one.
    if (!found.empty() && found.front().job.array_job != id) return found;
    const Strings command{"sacct", "--allocations", "--jobs=" + id};
    auto older = ask_for_jobs(slurm, command, brief_fields, further_fields, output_fields);
    if (!older) older = ask_for_jobs(slurm, command, brief_fields, further_fields);
    for (SlurmJob& one : only_those_called(id, older.value_or(SlurmJobs()))) found.push_back(std::move(one));
    return found;
}

}  // namespace gpuenv::explain
