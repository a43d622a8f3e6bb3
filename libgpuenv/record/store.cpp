#include "record/store.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "base/error.hpp"
#include "base/file_watch.hpp"
#include "base/time.hpp"
#include "env/percent_code.hpp"

namespace gpuenv {
namespace {

constexpr int files_per_array = 32;
/// Room for some 50,000 tasks.
constexpr std::size_t task_list_limit = std::size_t{32} << 20U;
/// In an array's list, this line comes before each task's first start.
constexpr std::string_view new_task_line = "new";

Path home_directory(const Environment& environment) {
    if (const std::string home = text_of(environment, "HOME"); home.starts_with('/')) return home;
    const passwd* account = getpwuid(getuid());
    return account == nullptr ? "/nonexistent" : account->pw_dir;
}

/// Under `sudo -E`, root has a user's HOME, and what it made there would lock that user out.
void require_roots_own(const Path& directory) {
    for (Path part = directory; part.has_relative_path(); part = part.parent_path()) {
        struct stat status{};
        if (stat(part.c_str(), &status) == 0 && status.st_uid != 0) fail("{} is not root's", part.native());
    }
}

void make_private_directory(const Path& directory) {
    if (is_dir(directory) || !directory.has_relative_path()) return;
    make_private_directory(directory.parent_path());
    if (mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST)
        fail("cannot create {}: {}", directory.native(), errno_text());
}

std::string file_name(const std::string& id, const std::string& cluster, std::string_view ending) {
    std::string plain = percent_encode(cluster).substr(0, 100);
    std::replace(plain.begin(), plain.end(), '/', '_');
    return fmt::format("{}@{}.{}", id, plain, ending);
}

std::string task_list_name(const JobRecord& task) {
    return file_name(task.array_job, task.cluster, "tasks");
}

/// The record of a task whose own has given its place to `sibling`. `own` is its line in the array's list, or null.
JobRecord as_other_task(JobRecord sibling, const std::string& task, const JobRecord* own) {
    const std::string siblings_title = sibling.title();
    sibling.is_of_sibling = true;
    sibling.array_task = task;
    sibling.details.driver.clear();
    sibling.details.gpus.clear();
    sibling.variables.erase("CUDA_VISIBLE_DEVICES");
    sibling.job = own != nullptr ? own->job : "";
    sibling.nodes = own != nullptr ? own->nodes : "";
    sibling.end = own != nullptr ? own->end : JobEnd();
    sibling.is_open = sibling.end.time == 0;
    if (own != nullptr) {
        sibling.time = own->time;
        sibling.output = own->output;
        return sibling;
    }
    std::erase_if(sibling.output, [&](const std::string& file) { return !mentions(file, siblings_title + "."); });
    for (std::string& file : sibling.output)
        file.replace(file.rfind(siblings_title + "."), siblings_title.size(), sibling.title());
    return sibling;
}

}  // namespace

RecordStore::RecordStore(const Environment& environment) : home_(home_directory(environment)) {
    directories_.push_back(home_ / ".local/state/gpuenv/jobs");
    const Path chosen = Path(text_of(environment, "XDG_STATE_HOME")) / "gpuenv/jobs";
    if (chosen.is_absolute() && tidy(chosen) != directory()) {
        directories_.insert(directories_.begin(), chosen);
        home_.clear();
    }
}

RecordStore RecordStore::only_own() const {
    RecordStore store = *this;
    store.trusts_only_own_ = true;
    return store;
}

Path RecordStore::file_for(const JobRecord& record) const {
    const int turn = parse_number(record.array_task).value_or(0) % files_per_array;
    const std::string id = record.array_job.empty() ? record.job : fmt::format("{}_{}", record.array_job, turn);
    return directory() / file_name(id, record.cluster, "json");
}

void RecordStore::write(const JobRecord& record) const {
    const std::string text = encode_job(record);
    if (text.size() > record_size_limit) fail("the record of job {} is too large", record.title());
    if (getuid() == 0) require_roots_own(directory());
    if (!is_dir(directory())) {
        if (!home_.empty() && !is_dir(home_)) fail("the home directory {} is missing", home_.native());
        make_private_directory(directory());
    }
    replace_file(file_for(record), text, 0600);
}

/// Where the file system has no locks, or the holder hangs, a rare lost note is better than none at all.
Descriptor RecordStore::take_turn() const {
    if (getuid() == 0) require_roots_own(directory());
    Descriptor lock(open((directory().native() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    for (const Stopwatch waited; flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
        if (waited.elapsed() > Seconds(20)) break;
        std::this_thread::sleep_for(std::min(waited.elapsed() + Seconds(0.001), Seconds(0.1)));
    }
    return lock;
}

bool RecordStore::update(const JobRecord& job, const std::function<bool(JobRecord&)>& change) const {
    // A job that a task of an array has submitted inherits that task's variables.
    JobRecord plain = job;
    plain.array_job.clear();
    for (Descriptor turn; true;) {
        std::vector<JobRecord> records = readable({file_for(job)});
        if (records.empty() || records.front().job != job.job) records = readable({file_for(plain)});
        if (records.empty() || records.front().job != job.job) return false;
        JobRecord changed = records.front();
        const bool result = change(changed);
        if (changed == records.front()) return result;
        // It is read again under the lock, since another node may have written meanwhile.
        if (!turn && (turn = take_turn())) continue;
        write(changed);
        return result;
    }
}

void RecordStore::list_task(const JobRecord& task, bool is_new) const {
    const Descriptor turn = take_turn();  // Appending is not atomic on NFS.
    const Path file = directory() / task_list_name(task);
    const Descriptor list(
        open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
    const std::string text = (is_new ? std::string(new_task_line) + "\n" : "") + encode_task(task);
    struct stat status{};
    if (fstat(list.get(), &status) != 0 || status.st_size + text.size() > task_list_limit ||
        ::write(list.get(), text.data(), text.size()) < 0)
        fail("cannot add to {}", file.native());
}

std::vector<Path> RecordStore::files(const std::string& pattern) const {
    std::vector<Path> found;
    for (const Path& place : directories_) {
        if (&place != &directory() && same_file(place, directory())) continue;
        for (const Path& file : matching_entries(place, pattern.c_str())) found.push_back(file);
    }
    return found;
}

JobRecord RecordStore::read(const Path& file) const {
    const FileAccess watched(file);
    const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const std::string text = read_opened(opened, file, record_size_limit);
    struct stat status{};
    if (trusts_only_own_ &&
        (fstat(opened.get(), &status) != 0 || status.st_uid != getuid() || (status.st_mode & S_IWOTH) != 0))
        fail("another user could have written the record {}", file.native());
    try {
        return decode_job(text);
    } catch (Error& error) {
        error.add_subject("cannot read the record " + file.native());
        throw;
    }
}

std::vector<JobRecord> RecordStore::readable(const std::vector<Path>& files) const {
    std::vector<JobRecord> records;
    for (const Path& file : files) {
        try {
            records.push_back(read(file));
        } catch (const Error&) {
            continue;
        }
    }
    const auto age = [](const JobRecord& record) { return std::pair(record.time, parse_number(record.job)); };
    std::ranges::sort(records, std::greater(), age);
    return records;
}

std::vector<JobRecord> RecordStore::all() const {
    return readable(files("[0-9]*@*.json"));
}

std::vector<JobRecord> RecordStore::listed_tasks(const JobRecord& any_task) const {
    std::map<int, JobRecord> by_number;
    for (const Path& place : directories_) {
        bool is_new = false;
        for (const std::string& line :
             split(read_if_possible(place / task_list_name(any_task), task_list_limit), '\n')) {
            const bool follows_mark = std::exchange(is_new, line == new_task_line);
            try {
                if (is_new || line.empty()) continue;
                JobRecord task = decode_job(line);
                const int number = parse_number(task.array_task).value_or(0);
                // A task that starts for the first time twice shows that the id has come round to another array.
                if (follows_mark && by_number.contains(number)) by_number.clear();
                by_number[number] = std::move(task);
            } catch (const Error&) {
                continue;
            }
        }
        if (!by_number.empty()) break;
    }
    std::vector<JobRecord> tasks;
    tasks.reserve(by_number.size());
    for (auto& [number, task] : by_number) tasks.push_back(std::move(task));
    return tasks;
}

std::vector<JobRecord> RecordStore::tasks_of(const JobRecord& any_task) const {
    std::vector<JobRecord> own = readable(files(any_task.array_job + "_*@*.json"));
    std::erase_if(own, [&](const JobRecord& task) { return task.cluster != any_task.cluster; });
    std::ranges::sort(own, {}, [](const JobRecord& task) { return parse_number(task.array_task); });
    std::vector<JobRecord> tasks = listed_tasks(any_task);
    for (JobRecord& task : tasks) {
        task.cluster = any_task.cluster;
        task.name = any_task.name;
        task.directory = any_task.directory;
        task.is_of_sibling = true;
        task.is_open = task.end.time == 0;
        if (const auto* whole =
                find_first(own, [&](auto& one) { return one.job == task.job && one.time == task.time; }))
            task = *whole;
    }
    return tasks.empty() ? own : tasks;
}

std::optional<JobRecord> RecordStore::find(const std::string& id, const std::string& cluster) const {
    if (!is_job_id(id)) return std::nullopt;
    if (mentions(id, "+")) return find(plain_id(id), cluster);
    const std::size_t joint = id.find('_');
    const std::string first = id.substr(0, joint);
    const std::string second = joint == std::string::npos ? "" : id.substr(joint + 1);

    const std::vector<Path> own = files(first + (second.empty() ? "@*.json" : "_*.json"));
    std::vector<JobRecord> records = readable(own);
    if (records.empty() && !own.empty()) return read(own.front());  // For its error.
    // An array may have this id now, and a plain job have had it before.
    if (second.empty()) records = readable(files(records.empty() ? "[0-9]*_*@*.json" : first + "[@_]*.json"));
    std::stable_partition(records.begin(), records.end(), [&](auto& record) { return record.cluster == cluster; });
    const auto* exact = find_first(records, [&](auto& record) { return record.title() == id || record.job == id; });
    const auto* sibling = find_first(records, [&](auto& record) { return record.array_job == first; });
    if (exact != nullptr && (sibling == nullptr || exact < sibling || !exact->array_job.empty())) return *exact;
    if (sibling == nullptr) return std::nullopt;
    if (second.empty()) return *sibling;
    const std::vector<JobRecord> tasks = listed_tasks(*sibling);
    return as_other_task(*sibling, second, find_first(tasks, [&](auto& task) { return task.array_task == second; }));
}

std::optional<JobRecord> RecordStore::find_only_in(const std::string& id, const std::string& cluster) const {
    const auto record = find(id, cluster);
    return record && (cluster.empty() || record->cluster == cluster) ? record : std::nullopt;
}

}  // namespace gpuenv
