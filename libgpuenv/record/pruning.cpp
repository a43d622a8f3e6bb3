#include "record/store.hpp"

#include <unistd.h>

#include <ctime>
#include <set>

namespace gpuenv {
namespace {

// Pruning looks at the date of each file, so it starts only above the first number, and then makes some room.
constexpr std::size_t files_limit = 1000;
constexpr std::size_t jobs_kept = 600;
constexpr std::size_t further_array_tasks_kept = 300;
// A record stays open for ever if its node was lost, and so does that of an salloc.
constexpr std::size_t further_open_jobs_kept = 300;
constexpr std::int64_t longest_job = std::int64_t{60} * 24 * 3600;

}  // namespace

void RecordStore::prune() const {
    // The pattern also takes what a writer left behind when it was killed.
    const std::vector<Path> present = matching_entries(directory(), "[0-9]*@*.json*");
    if (present.size() <= files_limit) return;
    std::vector<std::pair<std::filesystem::file_time_type, Path>> by_time;
    by_time.reserve(present.size());
    std::error_code ignored;
    for (const Path& file : present) by_time.emplace_back(std::filesystem::last_write_time(file, ignored), file);
    std::sort(by_time.rbegin(), by_time.rend());

    const auto job_of = [](const Path& file) { return words(file.filename().native(), "_@").front(); };
    const auto may_run = [&](const Path& file) {
        return has_any(readable({file}),
                       [](auto& job) { return job.is_open && job.time + longest_job > std::time(nullptr); });
    };
    // Arrays have a limit of their own, so that they do not push out last week's other jobs.
    std::set<std::string> kept;
    std::size_t further_tasks = 0;
    std::size_t open_jobs = 0;
    for (const auto& [time, file] : by_time) {
        const bool stays = kept.contains(job_of(file))
                               ? ++further_tasks <= further_array_tasks_kept
                               : kept.size() < jobs_kept || (may_run(file) && ++open_jobs <= further_open_jobs_kept);
        if (stays) kept.insert(job_of(file));
        if (!stays) unlink(file.c_str());
    }
    for (const Path& list : matching_entries(directory(), "[0-9]*@*.tasks")) {
        // The array may have started just now.
        if (!kept.contains(job_of(list)) && matching_entries(directory(), (job_of(list) + "_*").c_str()).empty())
            unlink(list.c_str());
    }
}

}  // namespace gpuenv
