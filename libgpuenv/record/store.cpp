#include "record/store.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/file_watch.hpp"
#include "env/state_codec.hpp"
#include "env/variables.h"

namespace gpuenv {
namespace {

constexpr int files_per_array = 32;
// Pruning looks at the date of each file, so it starts only above the first number, and then makes some room.
constexpr std::size_t files_limit = 1000;
constexpr std::size_t jobs_kept = 600;
constexpr std::size_t further_array_tasks_kept = 300;

Path home_directory(const Environment& environment) {
    if (const std::string home = text_of(environment, "HOME"); home.starts_with('/')) return home;
    const passwd* account = getpwuid(getuid());
    return account == nullptr ? "/nonexistent" : account->pw_dir;
}

void make_private_directory(const Path& directory) {
    if (is_dir(directory) || !directory.has_relative_path()) return;
    make_private_directory(directory.parent_path());
    const FileAccess watched(directory);
    if (mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST)
        fail("cannot create {}: {}", directory.native(), errno_text());
}

/// The task whose record has taken the place of the one that was asked for.
JobRecord as_other_task(JobRecord sibling, const std::string& task) {
    const std::string own_title = sibling.title();
    sibling.array_task = task;
    sibling.job.clear();
    sibling.nodes.clear();
    sibling.details.driver.clear();
    sibling.details.gpus.clear();
    sibling.variables.erase("CUDA_VISIBLE_DEVICES");
    std::erase_if(sibling.output, [&](const std::string& file) { return !mentions(file, own_title + "."); });
    for (std::string& file : sibling.output)
        file.replace(file.rfind(own_title + "."), own_title.size(), sibling.title());
    return sibling;
}

JobRecord read_job(const Path& file) {
    const std::string text = read_file(file, record_size_limit);
    try {
        return decode_job(text);
    } catch (Error& error) {
        error.add_subject("cannot read the record " + file.native());
        throw;
    }
}

std::vector<JobRecord> readable_records(const std::vector<Path>& files) {
    std::vector<JobRecord> records;
    for (const Path& file : files) {
        try {
            records.push_back(read_job(file));
        } catch (const Error&) {
            continue;
        }
    }
    const auto age = [](const JobRecord& record) { return std::pair(record.time, parse_number(record.job)); };
    std::ranges::sort(records, std::greater(), age);
    return records;
}

/// Deeper than any saved profile, and far from the end of the stack.
constexpr int state_depth_limit = 16;

// NOLINTNEXTLINE(misc-no-recursion)
void put_json(std::string& text, std::string_view key, const nlohmann::json& value, int depth = 0) {
    if (value.is_structured() && depth < state_depth_limit) {
        state_codec::put(text, key);
        for (const auto& item : value.items())
            put_json(text, value.is_array() ? "" : item.key(), item.value(), depth + 1);
        text += state_codec::closing;
    } else if (value.is_string()) {
        state_codec::put(text, key, value.get<std::string>());
    } else if (value.is_boolean()) {
        state_codec::put(text, key, value.get<bool>() ? "1" : "0");
    } else if (value.is_number()) {
        state_codec::put(text, key, value.dump());
    }
}

std::string state_from_json(const nlohmann::json& document) {
    std::string text;
    put_json(text, state_codec::format_number, document);
    return text;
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

Path RecordStore::file_for(const JobRecord& record) const {
    std::string cluster = percent_encode(record.cluster).substr(0, 100);
    std::replace(cluster.begin(), cluster.end(), '/', '_');
    const int turn = parse_number(record.array_task).value_or(0) % files_per_array;
    const std::string id = record.array_job.empty() ? record.job : fmt::format("{}_{}", record.array_job, turn);
    return directory() / fmt::format("{}@{}.json", id, cluster);
}

void RecordStore::write(const JobRecord& record) const {
    const std::string text = encode_job(record);
    if (text.size() > record_size_limit) fail("the record of job {} is too large", record.title());
    if (!is_dir(directory())) {
        if (!home_.empty() && !is_dir(home_)) fail("the home directory {} is missing", home_.native());
        make_private_directory(directory());
    }
    replace_file(file_for(record), text, 0600);
}

void RecordStore::prune() const {
    // The pattern also takes what a writer left behind when it was killed.
    const std::vector<Path> present = matching_entries(directory(), "[0-9]*@*.json*");
    if (present.size() <= files_limit) return;
    const FileAccess watched(directory());
    std::vector<std::pair<std::filesystem::file_time_type, Path>> by_time;
    by_time.reserve(present.size());
    std::error_code ignored;
    for (const Path& file : present) by_time.emplace_back(std::filesystem::last_write_time(file, ignored), file);
    std::sort(by_time.rbegin(), by_time.rend());
    // Arrays have a limit of their own, so that they do not push out last week's other jobs.
    std::set<std::string> jobs;
    std::size_t further_tasks = 0;
    for (const auto& [time, file] : by_time) {
        const std::string name = file.filename();
        const bool is_first = jobs.insert(name.substr(0, name.find_first_of("_@"))).second;
        if (is_first ? jobs.size() > jobs_kept : ++further_tasks > further_array_tasks_kept) unlink(file.c_str());
    }
}

std::vector<Path> RecordStore::files(const std::string& pattern) const {
    std::vector<Path> found;
    for (const Path& place : directories_) {
        if (&place != &directory() && same_file(place, directory())) continue;
        for (const Path& file : matching_entries(place, pattern.c_str())) found.push_back(file);
    }
    return found;
}

std::vector<JobRecord> RecordStore::all() const {
    return readable_records(files("[0-9]*@*.json"));
}

std::optional<JobRecord> RecordStore::find(const std::string& id, const std::string& cluster) const {
    if (!is_job_id(id)) return std::nullopt;
    const std::size_t joint = id.find_first_of("_+");
    const std::string first = id.substr(0, joint);
    const std::string second = joint == std::string::npos ? "" : id.substr(joint + 1);
    // The components of a heterogeneous job are numbered in a row.
    if (mentions(id, "+"))
        return find(std::to_string(std::int64_t{*parse_number(first)} + *parse_number(second)), cluster);

    const std::vector<Path> own = files(first + (second.empty() ? "@*.json" : "_*.json"));
    std::vector<JobRecord> records = readable_records(own);
    if (records.empty() && !own.empty()) read_job(own.front());  // For its error.
    if (records.empty() && second.empty()) records = readable_records(files("[0-9]*_*@*.json"));
    std::stable_partition(records.begin(), records.end(), [&](auto& record) { return record.cluster == cluster; });
    if (auto* exact = find_first(records, [&](auto& record) { return record.title() == id || record.job == id; }))
        return *exact;
    const auto* sibling = find_first(records, [&](auto& record) { return record.array_job == first; });
    if (sibling == nullptr) return std::nullopt;
    return second.empty() ? *sibling : as_other_task(*sibling, second);
}

std::optional<JobRecord> RecordStore::find_only_in(const std::string& id, const std::string& cluster) const {
    const auto record = find(id, cluster);
    return record && (cluster.empty() || record->cluster == cluster) ? record : std::nullopt;
}

std::vector<JobRecord> RecordStore::tasks_of(const JobRecord& any_task) const {
    std::vector<JobRecord> tasks = readable_records(files(any_task.array_job + "_*@*.json"));
    std::erase_if(tasks, [&](const JobRecord& task) { return task.cluster != any_task.cluster; });
    std::ranges::sort(tasks, {}, [](const JobRecord& task) { return parse_number(task.array_task); });
    return tasks;
}

// The first records hold the saved profile as percent-encoded JSON with the same keys, and the project as
// "PATH@CONTENT@job".
Environment state_of(const JobRecord& record) {
    std::string saved = record.saved_profile;
    if (saved.starts_with('%'))
        saved = state_from_json(nlohmann::json::parse(percent_decode(saved).value_or(""), nullptr, false));
    std::string project = record.frozen_project;
    if (const Strings parts = split(project, '@'); project.starts_with('/') && parts.size() == 3) {
        const nlohmann::json content{{"file", percent_decode(parts[0]).value_or("")},
                                     {"text", percent_decode(parts[1]).value_or("")}};
        project = state_from_json({{"content", content}, {"is_submitted", parts[2] == "job"}});
    }
    Environment state{{saved_profile_variable, saved}, {frozen_project_variable, project}};
    std::erase_if(state, [](const auto& variable) { return variable.second.empty(); });
    return state;
}

}  // namespace gpuenv
