#include "explain/job_list.hpp"

#include <set>

#include "base/file_work.hpp"
#include "explain/array_report.hpp"
#include "record/record_report.hpp"

namespace gpuenv::explain {
namespace {

/// A list is still useful without outcomes, so it waits less than other commands do.
constexpr Seconds list_timeout{3};
constexpr std::size_t causes_read_per_array = 8;

std::string leader_of(const JobRecord& record) {
    return record.array_job.empty() ? record.job : record.array_job;
}

/// What one cluster's Slurm knows of the user's jobs.
struct ClusterJobs {
    std::map<std::string, SlurmJobs> by_leader{};
    SlurmJobs in_controller{};
};

class Outcomes {
public:
    /// Asks Slurm about the jobs of `wanted`.
    Outcomes(const std::vector<JobRecord>& wanted, const Environment& environment) : store_(environment) {
        for (SlurmSite& slurm : users_clusters(environment)) {
            slurm.set_timeout(list_timeout);
            const std::string name = slurm.cluster();
            has_slurm_answered_ = has_slurm_answered_ && !name.empty();
            if (has_any(wanted, [&](const JobRecord& record) { return record.cluster == name; }))
                ask(slurm, name, wanted);
        }
    }

    [[nodiscard]] bool has_slurm_answered() const { return has_slurm_answered_; }

    /// Each with `describe`. If the logs' file system hangs, it is done again without them.
    template <typename Describe>
    std::vector<Json> of_each(const std::vector<JobRecord>& records, Describe describe) {
        const auto work = [&](Seconds time) {
            budget_.emplace(std::uintmax_t{256} << 20U, std::uintmax_t{64} << 20U, time);
            Strings found;
            found.reserve(records.size());
            for (const JobRecord& record : records) found.push_back(json_text(describe(record)));
            return found;
        };
        Strings found;
        try {
            found = FileWork([&] { return work(list_timeout); }).result(2 * list_timeout);
        } catch (const FileHangs&) {
            found = work(Seconds(0));
        }
        std::vector<Json> outcomes;
        outcomes.reserve(found.size());
        for (const std::string& text : found) outcomes.push_back(Json::parse(text));
        return outcomes;
    }

    Json of_job(const JobRecord& record) { return json_of(look(known_job(record))); }

    /// A script may exit with 0 when Slurm kills it, which only Slurm and the end of the log show.
    Json of_job_closely(const JobRecord& record) {
        const KnownJob job = known_job(record);
        if (job.slurm || !budget_->has_time()) return json_of(look(job));
        const JobOutcome outcome = outcome_with(job, finder().logs_of(job));
        return json_of(outcome.state == "COMPLETED" ? QuickLook{outcome} : read(job));
    }

    Json of_array(const JobRecord& record) {
        SlurmJobs known = in_slurm(record);
        if (!has_any(known, [&](const SlurmJob& one) { return is_same_job(record, owner_, one); })) known.clear();
        const std::vector<KnownJob> tasks = joined_tasks(store_.tasks_of(record), owner_, known);
        if (tasks.empty()) return of_job(record);
        std::vector<QuickLook> looks = without_logs(tasks);
        std::size_t causes_read = 0;
        for (const std::size_t at : reading_order(looks)) {
            if (causes_read++ < causes_read_per_array) {
                looks[at] = look(tasks[at]);
            } else if (looks[at].outcome.state.empty() && budget_->has_time()) {
                looks[at].outcome = outcome_with(tasks[at], finder().logs_of(tasks[at]));
            }
        }
        const auto rank = [](const QuickLook& one) {
            const std::string& state = one.outcome.state;
            return is_failure(state) ? (one.cause ? 0 : 1) : state != "COMPLETED" ? 2 : 3;
        };
        QuickLook whole = *std::ranges::min_element(looks, {}, rank);
        Strings causes;
        for (const QuickLook& one : looks) {
            whole.outcome.seconds = std::max(whole.outcome.seconds, one.outcome.seconds);
            if (one.cause) push_unique(causes, std::string(one.cause->problem->id));
        }
        Json outcome = json_of(whole);
        outcome["cause"] = or_null(join(causes, ","));
        outcome["states"] = count_states(tasks, looks);
        return outcome;
    }

private:
    void ask(const SlurmSite& slurm, const std::string& name, const std::vector<JobRecord>& wanted) {
        ClusterJobs& cluster = clusters_[name];
        const auto recent = jobs_in_controller(owner_, slurm);
        has_slurm_answered_ = has_slurm_answered_ && recent;
        cluster.in_controller = recent.value_or(SlurmJobs());
        for (const SlurmJob& one : cluster.in_controller) cluster.by_leader[leader_of(one.job)].push_back(one);
        std::set<std::string> ids;
        for (const JobRecord& record : wanted) {
            // slurmctld forgets an array's tasks one by one.
            if (record.cluster == name && (!record.array_job.empty() || !cluster.by_leader.contains(record.job)))
                ids.insert(leader_of(record));
        }
        for (const SlurmJob& one : jobs_in_accounting(owner_, {ids.begin(), ids.end()}, slurm))
            cluster.by_leader[leader_of(one.job)].push_back(one);
    }

    const SlurmJobs& in_slurm(const JobRecord& record) {
        return clusters_[record.cluster].by_leader[leader_of(record)];
    }

    KnownJob known_job(const JobRecord& record) { return joined(record, owner_, in_slurm(record)); }

    LogFinder& finder() {
        if (!finder_) {
            finder_.emplace([this] {
                SlurmJobs recent;
                for (const auto& [name, cluster] : clusters_)
                    recent.insert(recent.end(), cluster.in_controller.begin(), cluster.in_controller.end());
                return all_known(store_.all(), owner_, recent);
            });
        }
        return *finder_;
    }

    QuickLook look(const KnownJob& job) {
        const JobOutcome outcome = outcome_of(job, std::nullopt);
        return outcome.state == "COMPLETED" ? QuickLook{outcome} : read(job);
    }

    QuickLook read(const KnownJob& job) {
        QuickLook found = look_at(job, finder(), {}, *budget_);
        // It may still run, or have ended well.
        if (found.outcome.state.empty() && found.cause && found.cause->problem == &problem_called("no-output"))
            found.cause.reset();
        return found;
    }

    static Json json_of(const QuickLook& look) {
        Json outcome = outcome_json(look.outcome);
        outcome["cause"] = look.cause ? Json(look.cause->problem->id) : Json();
        return outcome;
    }

    RecordStore store_;
    uid_t owner_ = owner_of(store_);
    std::map<std::string, ClusterJobs> clusters_;
    bool has_slurm_answered_ = true;
    std::optional<LogFinder> finder_;
    std::optional<LogBudget> budget_;
};

}  // namespace

JobList list_jobs(const Environment& environment, std::size_t limit, Arrays arrays) {
    std::vector<JobRecord> records = RecordStore(environment).all();
    const auto is_whole = [&](const JobRecord& record) {
        return arrays == Arrays::as_one && !record.array_job.empty();
    };
    std::set<std::pair<std::string, std::string>> seen;
    std::erase_if(records, [&](const JobRecord& record) {
        return is_whole(record) && !seen.emplace(record.cluster, record.array_job).second;
    });
    JobList list{.total = records.size()};
    records.resize(std::min(records.size(), limit));
    if (records.empty()) return list;

    Outcomes outcomes(records, environment);
    list.has_slurm_answered = outcomes.has_slurm_answered();
    const std::vector<Json> found = outcomes.of_each(records, [&](const JobRecord& record) {
        return is_whole(record) ? outcomes.of_array(record) : outcomes.of_job(record);
    });
    for (std::size_t at = 0; at < records.size(); ++at) list.jobs.push_back({records[at], found.at(at)});
    return list;
}

Json outcome_of_record(const JobRecord& record, bool with_array, const Environment& environment) {
    Outcomes outcomes({record}, environment);
    const auto describe = [&](const JobRecord& one) {
        Json outcome = outcomes.of_job_closely(one);
        if (with_array) outcome["states"] = outcomes.of_array(one).value("states", Json::object());
        return outcome;
    };
    return outcomes.of_each({record}, describe).at(0);
}

NamedRecord record_named(const std::string& word, const Environment& environment) {
    if (word != "last") {
        // With a list of clusters, the latest job of that number is meant.
        const std::vector<SlurmSite> sites = users_clusters(environment);
        std::optional<JobRecord> newest;
        for (const SlurmSite& slurm : sites.size() > 1 ? sites : std::vector<SlurmSite>()) {
            auto record = RecordStore(environment).find_only_in(word, slurm.cluster());
            if (record && (!newest || record->time > newest->time)) newest = std::move(record);
        }
        const JobRecord record = newest ? *newest : required_record(word, environment);
        return {record, record.array_job == word};
    }
    const FoundJob last = find_last_job(environment);
    if (const KnownJob* recorded = find_first(last.jobs, [](const KnownJob& one) { return one.has_record; })) {
        const auto own = RecordStore(environment).find_only_in(last.id, recorded->job.cluster);
        return {own.value_or(recorded->job), last.is_array};
    }
    if (!last.jobs.empty() && last.jobs.front().slurm->state == "PENDING")
        fail("your last job, {}, is pending; a job gets its record when it starts", last.id);
    fail(
        "your last job, {}, has no record; a job gets one when it starts with a profile, but `gpuenv explain last` "
        "needs none",
        last.id);
}

}  // namespace gpuenv::explain
