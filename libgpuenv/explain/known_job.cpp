#include "explain/known_job.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <set>

#include "base/error.hpp"
#include "base/message.hpp"

namespace gpuenv::explain {
namespace {

/// Between a node's clock and slurmctld's. MUNGE stops working at the second.
constexpr UnixTime usual_clock_error = 2;
constexpr UnixTime worst_clock_error = 5 * one_minute;
constexpr UnixTime longest_usual_wait = 7 * one_day;

/// A damaged record only means that there is less to go by.
std::optional<JobRecord> readable_record(const RecordStore& store, const std::string& id,
                                         const std::string& cluster) try {
    return store.find_only_in(id, cluster);
} catch (const Error&) {
    return std::nullopt;
}

KnownJob with_slurms_word(JobRecord job, const SlurmJob& slurm) {
    job.job = slurm.job.job;
    if (job.nodes.empty()) job.nodes = slurm.job.nodes;
    if (job.output.empty()) job.output = slurm.job.output;
    return {std::move(job), true, slurm};
}

int task_of(const JobRecord& job) {
    return parse_number(job.array_task).value_or(0);
}

FoundJob find_on_cluster(const std::string& id, const SlurmSite& slurm, const RecordStore& store) {
    const uid_t owner = owner_of(store);
    const std::string cluster = slurm.cluster();
    SlurmJobs in_slurm = ask_slurm_about(id, slurm);
    auto record = readable_record(store, id, cluster);
    // A task also has a plain id, under which its record may not be found.
    if (!record && in_slurm.size() == 1) record = readable_record(store, in_slurm[0].job.title(), cluster);
    if (record && !in_slurm.empty() &&
        !has_any(in_slurm, [&](const SlurmJob& one) { return is_same_job(*record, owner, one); })) {
        const bool is_newer = in_slurm[0].owner == owner && in_slurm[0].submitted >= record->time;
        if (is_newer) {
            record.reset();
        } else {
            in_slurm.clear();
        }
    }
    FoundJob found{slurm, id};
    if (!record && in_slurm.empty()) return found;
    found.is_array = (record ? *record : in_slurm[0].job).array_job == id;
    if (found.is_array) {
        found.jobs = joined_tasks(record ? store.tasks_of(*record) : std::vector<JobRecord>(), owner, in_slurm);
    } else if (record && (in_slurm.empty() || !record->job.empty())) {
        found.jobs = {joined(*record, owner, in_slurm)};
    } else {
        found.jobs = {{in_slurm[0].job, false, in_slurm[0]}};
    }
    for (KnownJob& one : found.jobs) one.job.cluster = one.has_record ? one.job.cluster : cluster;
    return found;
}

}  // namespace

UnixTime KnownJob::started() const {
    if (slurm && slurm->job.time != 0) return slurm->job.time;
    return has_record && (slurm ? slurm->was_requeued : !job.job.empty()) ? job.time : 0;
}

UnixTime KnownJob::ended() const {
    if (slurm && slurm->end.time == 0) return 0;
    return std::max(job.end.time, slurm ? slurm->end.time : 0);
}

std::vector<int> KnownJob::numbers() const {
    return slurm && !slurm->unstarted_tasks.empty() ? slurm->unstarted_tasks : std::vector{task_of(job)};
}

uid_t owner_of(const RecordStore& store) {
    struct stat status{};
    return getuid() == 0 && stat(store.directory().c_str(), &status) == 0 ? status.st_uid : getuid();
}

bool is_same_job(const JobRecord& record, uid_t owner, const SlurmJob& slurm) {
    const JobRecord& other = slurm.job;
    if (slurm.owner != owner || record.array_job != other.array_job ||
        (record.array_job.empty() && record.job != other.job))
        return false;
    // Another task of the array may start after this one has ended.
    const bool is_own = !record.job.empty() && record.title() == other.title();
    const auto started_within = [&](UnixTime error) {
        return (slurm.was_requeued || record.time + error >= slurm.submitted) &&
               (!is_own || slurm.end.time == 0 || record.time - error <= slurm.end.time);
    };
    // A job can be renamed, so the name counts only where the times leave doubt.
    const bool has_same_name = record.name == other.name;
    if (slurm.was_requeued && record.time + usual_clock_error < slurm.submitted) return has_same_name;
    if (started_within(usual_clock_error))
        return is_own || has_same_name || slurm.end.time == 0 || record.time <= slurm.end.time + longest_usual_wait;
    const bool has_same_end = record.end.time == 0 || (slurm.end.time != 0 && record.end.signal == slurm.end.signal &&
                                                       record.end.exit_code % 128 == slurm.end.exit_code % 128);
    return started_within(worst_clock_error) && has_same_name && is_own && record.nodes == other.nodes && has_same_end;
}

KnownJob joined(const JobRecord& record, uid_t owner, const SlurmJobs& in_slurm) {
    const SlurmJob* same = find_first(in_slurm, [&](const SlurmJob& one) {
        return one.job.array_task == record.array_task && is_same_job(record, owner, one);
    });
    return same == nullptr ? KnownJob{record, true} : with_slurms_word(record, *same);
}

std::vector<KnownJob> joined_tasks(const std::vector<JobRecord>& records, uid_t owner, const SlurmJobs& in_slurm) {
    // Accounting may also have tasks of an earlier array with this id.
    const auto newest = std::ranges::max_element(
        in_slurm, {}, [](const SlurmJob& one) { return one.is_in_controller ? INT64_MAX : one.submitted; });
    const auto belongs = [&](const SlurmJob& one) {
        return one.is_in_controller || (one.owner == newest->owner && one.job.array_job == newest->job.array_job &&
                                        (one.submitted == newest->submitted || one.job.name == newest->job.name));
    };
    std::map<int, KnownJob> tasks;
    for (const SlurmJob& one : in_slurm) {
        if (one.unstarted_tasks.empty() && belongs(one))
            tasks.try_emplace(task_of(one.job), KnownJob{one.job, false, one});
    }
    for (const JobRecord& record : records) {
        const auto known = tasks.find(task_of(record));
        if (known == tasks.end()) {
            if (in_slurm.empty() || is_same_job(record, owner, *newest))
                tasks.emplace(task_of(record), KnownJob{record, true});
        } else if (known->second.slurm && is_same_job(record, owner, *known->second.slurm)) {
            known->second = with_slurms_word(record, *known->second.slurm);
        }
    }
    std::set<int> unstarted;
    for (const SlurmJob& range : in_slurm) {
        if (range.unstarted_tasks.empty() || !belongs(range)) continue;
        SlurmJob rest = range;
        std::erase_if(rest.unstarted_tasks,
                      [&](int number) { return tasks.contains(number) || !unstarted.insert(number).second; });
        if (rest.unstarted_tasks.empty()) continue;
        rest.job.array_task = std::to_string(rest.unstarted_tasks.front());
        tasks.emplace(task_of(rest.job), KnownJob{rest.job, false, rest});
    }
    std::vector<KnownJob> in_order;
    in_order.reserve(tasks.size());
    for (auto& [number, task] : tasks) in_order.push_back(std::move(task));
    return in_order;
}

std::vector<SlurmSite> users_clusters(const Environment& environment) {
    Strings known;
    if (contains(words(lowercase(text_of(environment, "SLURM_CLUSTERS")), ","), "all")) {
        for (const JobRecord& record : RecordStore(environment).all()) push_unique(known, record.cluster);
    }
    return SlurmSite::each_of_users_jobs(environment, known);
}

FoundJob find_job(const std::string& id, const Environment& environment) {
    const RecordStore store(environment);
    std::vector<FoundJob> found;
    for (const SlurmSite& slurm : users_clusters(environment))
        found.push_back(find_on_cluster(plain_id(id), slurm, store));
    return std::move(*std::ranges::max_element(found, {}, [&](const FoundJob& one) {
        if (one.jobs.empty()) return std::pair(one.slurm.is_local() ? 1 : 0, UnixTime{0});
        const KnownJob& job = one.jobs.front();
        return std::pair(job.has_record || job.slurm->owner == owner_of(store) ? 3 : 2,
                         job.slurm ? job.slurm->submitted : job.job.time);
    }));
}

bool add_software(KnownJob& task, const FoundJob& found, const Environment& environment) {
    if (task.job.array_job.empty() || (task.has_record && !task.job.is_of_sibling)) return task.has_record;
    const RecordStore store(environment);
    const std::string partition = task.slurm ? task.slurm->job.partition : task.job.partition;
    auto record = readable_record(store, task.job.title(), found.slurm.cluster());
    if (!record || record->partition != partition ||
        (task.slurm && !is_same_job(*record, owner_of(store), *task.slurm))) {
        if (task.job.partition != partition) task.job.profile.clear();
        return false;
    }
    if (!task.job.output.empty()) record->output = task.job.output;
    task = task.slurm ? with_slurms_word(*record, *task.slurm) : KnownJob{*record, true};
    return true;
}

const Submitted* last_of(const std::vector<Submitted>& jobs) {
    // Ids are given out in order until they come round, so only a job that is surely older loses with a higher one.
    UnixTime not_before = 0;
    for (const Submitted& job : jobs)
        not_before = std::max(not_before, job.time - (job.is_exact ? usual_clock_error : longest_usual_wait));
    const Submitted* last = nullptr;
    for (const Submitted& job : jobs) {
        if (job.time >= not_before && (last == nullptr || job.id > last->id)) last = &job;
    }
    return last;
}

FoundJob find_last_job(const Environment& environment) {
    const RecordStore store(environment);
    const uid_t owner = owner_of(store);
    const std::vector<JobRecord> records = store.all();
    std::optional<std::pair<Submitted, SlurmSite>> best;
    for (const SlurmSite& slurm : users_clusters(environment)) {
        const std::string cluster = slurm.cluster();
        std::vector<Submitted> jobs;
        for (const JobRecord& record : records) {
            const std::string& id = record.array_job.empty() ? record.job : record.array_job;
            if (cluster.empty() || record.cluster == cluster)
                jobs.push_back({parse_number(id).value_or(0), record.time});
        }
        const auto recent = jobs_in_controller(owner, slurm);
        if (!recent) tell("slurmctld did not answer, so your last job may be a later one");
        std::set<std::string> components;
        const auto add = [&](const SlurmJobs& found) {
            for (const SlurmJob& one : found) {
                // sacct does not tell whether a job was requeued.
                jobs.push_back(
                    {parse_number(one.leader).value_or(0), one.submitted, one.is_in_controller && !one.was_requeued});
                if (one.job.array_job.empty() && one.leader != one.job.job) components.insert(one.job.job);
            }
        };
        add(recent.value_or(SlurmJobs()));
        // A later job may have had no profile, and have ended so long ago that only accounting knows it.
        const UnixTime week_ago = std::time(nullptr) - longest_usual_wait;
        add(jobs_in_accounting_since(owner, jobs.empty() ? week_ago : std::max(week_ago, last_of(jobs)->time), slurm));
        std::erase_if(jobs, [&](const Submitted& job) { return components.contains(std::to_string(job.id)); });
        if (const Submitted* last = last_of(jobs); last != nullptr && (!best || last->time > best->first.time))
            best.emplace(*last, slurm);
    }
    if (!best) {
        throw Error(Exit::unchecked,
                    "there is no last job: you have no records, and Slurm knows no job of yours; for a file that is "
                    "called last, write ./last");
    }
    return find_on_cluster(std::to_string(best->first.id), best->second, store);
}

}  // namespace gpuenv::explain
