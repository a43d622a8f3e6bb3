#include "explain/own_logs.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "explain/outcome.hpp"

namespace gpuenv::explain {
namespace {

/// For buffers, and for a file server's clock.
constexpr UnixTime last_write = 2;
/// Slurm gives a job that it kills the time of the signal as its end. KillWait is 30 s by default.
constexpr UnixTime time_to_die = one_minute;
constexpr UnixTime longest_epilog = 5 * one_minute;

JobRun run_of(const KnownJob& known) {
    const JobRecord& job = known.job;
    const JobOutcome outcome = outcome_of(known, std::nullopt);
    return {.title = job.title(),
            .leader = parse_number(job.array_job.empty() ? job.job : job.array_job).value_or(0),
            .start = known.started(),
            .end = known.ended(),
            .is_running = known.slurm && known.slurm->job.time != 0 && known.slurm->end.time == 0,
            .may_have_failed = outcome.state != "COMPLETED"};
}

/// Times are whole seconds. Within one, jobs start in the order of their ids, and an array's tasks at once.
bool came_before(const JobRun& other, const JobRun& job) {
    return !other.is_running && other.end <= job.start &&
           std::pair(other.start, other.leader) < std::pair(job.start, job.leader);
}

/// Whether these ids are among the numbers in `name`, one after the other.
bool has_ids(std::string name, const Strings& ids) {
    std::ranges::replace_if(name, [](char c) { return c < '0' || c > '9'; }, ' ');
    const Strings numbers = words(name);
    const auto is_same = [](const std::string& number, const std::string& id) {
        return !id.empty() && parse_number(number) == parse_number(id);
    };
    return std::search(numbers.begin(), numbers.end(), ids.begin(), ids.end(), is_same) != numbers.end();
}

/// Whether no other job gets this name, until the id comes round again.
bool is_named_for(const JobRecord& job, const std::string& name) {
    // The last task's own id is the array's too.
    return (job.job != job.array_job && has_ids(name, {job.job})) || has_ids(name, {job.array_job, job.array_task});
}

}  // namespace

LogOwner owner_of_log(const LogHistory& history) {
    using Kind = LogOwner::Kind;
    const JobRun& job = history.job;
    if (job.start == 0) return {};
    const JobRun* failed = nullptr;
    for (const JobRun& other : history.writers) {
        if (!came_before(other, job)) return {Kind::others, fmt::format("is also the output of job {}", other.title)};
        if (other.may_have_failed && (failed == nullptr || other.start >= failed->start)) failed = &other;
    }
    if (!history.has_id_in_name) {
        if (history.changed < job.start - longest_epilog) return {Kind::others, "is older than the job"};
        if (const UnixTime late = history.changed - job.end; job.end != 0 && late > 0) {
            return {late > (history.is_fully_known ? longest_epilog : last_write) ? Kind::others : Kind::changed_since,
                    fmt::format("changed {} after the job ended", duration_text(late))};
        }
    }
    if (failed == nullptr) return {};
    return {Kind::after_failure, fmt::format("was the output of job {} before", failed->title)};
}

void LogFinder::look_at_other_jobs() {
    if (!other_jobs_) return;
    for (const KnownJob& other : std::exchange(other_jobs_, nullptr)()) {
        const JobRun run = run_of(other);
        if (run.start == 0) continue;
        if (other.job.output.empty() && !other.has_record) with_unknown_files_.push_back(run);
        for (const std::string& pattern : other.job.output) {
            const Path file = output_name(pattern, other.job);
            if (mentions(file.native(), "*")) with_wildcards_.push_back({file, run});
            by_name_.emplace(file.filename(), Writer{file, run});
        }
    }
}

LogHistory LogFinder::history_of(const Path& file, const KnownJob& job) {
    LogHistory history{.job = run_of(job)};
    if (struct stat status{}; stat(file.c_str(), &status) == 0) history.changed = status.st_mtime;
    // A small number in a directory's name is more often something else.
    const std::string name = (job.job.job.size() < 4 ? file.filename() : file).native();
    const bool is_own_name = is_named_for(job.job, name);
    history.has_id_in_name = is_own_name || has_ids(name, {job.job.array_job});
    if (is_own_name && (job.slurm || history.changed <= history.job.end + last_write)) return history;

    look_at_other_jobs();
    const auto is_other = [&](const JobRun& run) {
        return run.title != history.job.title ||
               (run.start != job.job.time && std::abs(run.start - history.job.start) > longest_epilog);
    };
    const auto add = [&](const Writer& writer) {
        if (is_other(writer.run)) history.writers.push_back(writer.run);
    };
    // All tasks of a large array may share it, and one that did not come before settles the matter.
    const auto is_settled = [&] {
        return !history.writers.empty() && !came_before(history.writers.back(), history.job);
    };
    for (auto [at, end] = by_name_.equal_range(file.filename()); at != end && !is_settled(); ++at) {
        if (at->second.pattern == file.native() || same_file(at->second.pattern, file)) add(at->second);
    }
    for (const Writer& writer : with_wildcards_) {
        if (!is_settled() && fnmatch(writer.pattern.c_str(), file.c_str(), FNM_PATHNAME) == 0) add(writer);
    }
    // slurmctld forgets jobs in the order in which they ended, so it knows the later ones too.
    history.is_fully_known =
        job.slurm && job.slurm->is_in_controller && !has_any(with_unknown_files_, [&](const JobRun& other) {
            return is_other(other) && other.start <= history.changed &&
                   (other.end == 0 || other.end + last_write >= history.changed);
        });
    if (job.job.end.time == 0 && history.job.end != 0 && job.slurm->state != "COMPLETED" &&
        job.slurm->state != "FAILED")
        history.job.end += time_to_die;
    return history;
}

OwnLogs LogFinder::logs_of(const KnownJob& job) {
    using Kind = LogOwner::Kind;
    OwnLogs logs;
    if (job.slurm && job.started() == 0 && !job.slurm->was_requeued) {
        logs.remarks.emplace_back("The job has not started, so it has no output.");
        return logs;
    }
    JobRecord named = job.job;
    if (named.output.empty())
        named.output.push_back(Path(named.directory) / fmt::format("slurm-{}.out", named.title()));
    const std::vector<Path> files = output_files(named);
    for (const std::string& pattern : files.empty() ? named.output : Strings())
        logs.remarks.push_back(fmt::format("There is no file {}.", output_name(pattern, named)));
    for (const Path& file : files) {
        const auto [kind, reason] = owner_of_log(history_of(file, job));
        if (kind == Kind::others) {
            logs.has_lost_one = true;
            logs.remarks.push_back(fmt::format("{} {}, so it was not read. To read it anyway: gpuenv explain {}",
                                               file.native(), reason, shell_word(file.native())));
            continue;
        }
        logs.files.push_back(file);
        if (kind == Kind::own) continue;
        logs.is_in_doubt = true;
        logs.remarks.push_back(fmt::format("{} {}. {}", file.native(), reason,
                                           kind == Kind::changed_since
                                               ? "Its lines may be another job's."
                                               : "If this job appended to it, the first lines are that job's."));
    }
    return logs;
}

std::vector<KnownJob> all_known(const std::vector<JobRecord>& records, uid_t owner, const SlurmJobs& in_slurm) {
    std::vector<KnownJob> jobs;
    std::map<std::string, std::size_t> places;
    for (const SlurmJob& one : in_slurm) {
        places.emplace(one.job.title(), jobs.size());
        jobs.push_back({one.job, false, one});
    }
    for (const JobRecord& record : records) {
        const auto place = places.find(record.title());
        KnownJob known =
            joined(record, owner, place == places.end() ? SlurmJobs() : SlurmJobs{in_slurm[place->second]});
        (known.slurm ? jobs[place->second] : jobs.emplace_back()) = std::move(known);
    }
    return jobs;
}

LogFinder log_finder_for(const FoundJob& found, const Environment& environment) {
    return LogFinder([&found, store = RecordStore(environment)] {
        const auto& slurm = found.jobs.front().slurm;
        const uid_t owner = slurm ? slurm->owner : owner_of(store);
        // If slurmctld has not told of this job, it may be down, and is not waited for again.
        const bool may_ask =
            has_any(found.jobs, [](const KnownJob& one) { return one.slurm && one.slurm->is_in_controller; });
        LogFinder::Jobs jobs = all_known(
            store.all(), owner, may_ask ? jobs_in_controller(owner, found.slurm).value_or(SlurmJobs()) : SlurmJobs());
        if (!found.is_array) return jobs;
        std::erase_if(jobs, [&](const KnownJob& one) { return one.job.array_job == found.id; });
        jobs.insert(jobs.end(), found.jobs.begin(), found.jobs.end());
        return jobs;
    });
}

}  // namespace gpuenv::explain
