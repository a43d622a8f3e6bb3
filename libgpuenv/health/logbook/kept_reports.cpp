#include "health/logbook/evidence.hpp"

#include <unistd.h>

#include "base/stored.hpp"
#include "health/logbook/entry.hpp"
#include "health/report_formats.hpp"

namespace gpuenv::health {
namespace {

constexpr std::size_t reports_kept = 20;
constexpr const char* report_pattern = "*_*.json";

/// A file is named TIME_STATUS-CHECK.json, after the gravest of its owner's results.
std::string problem_in_name(const Path& file) {
    const std::string name = file.stem();
    return name.substr(name.find('_') + 1);
}

/// A drained node repeats its report every few minutes, which must not push out the first one, or that of another
/// fault. `files` has the oldest first.
Path least_needed(const std::vector<Path>& files) {
    std::map<std::string, std::vector<Path>> alike;
    for (const Path& file : files) alike[problem_in_name(file)].push_back(file);
    const auto most = std::ranges::max_element(alike, {}, [](const auto& entry) { return entry.second.size(); });
    if (most->second.size() > 2) return most->second[1];
    const Path* warning =
        find_first(files, [](const Path& file) { return problem_in_name(file).starts_with("warned"); });
    return warning == nullptr ? files.front() : *warning;
}

/// Either end of a link can be the bad one.
Strings owners_concerned(const Result& result, const CheckResults& results, const Logbook& logbook) {
    Strings owners = owners_of(result, results, logbook);
    if (result.subject.peer.empty()) return owners;
    for (const std::string& peer :
         owners_of({result.check, {result.subject.peer}, result.status, ""}, results, logbook))
        owners.push_back(peer);
    return owners;
}

Json report_for(const std::string& owner, const CheckResults& results, const Logbook& logbook) {
    Report own = results.report;
    std::erase_if(own.results, [&](const Result& result) {
        return !result.subject.gpu.empty() && !contains(owners_concerned(result, results, logbook), owner);
    });
    Json json = to_json(own);
    json["verdict"] = verdict_name(results.report.verdict());
    return json;
}

}  // namespace

/// All that is asked of a kept report, which is shown as it was written.
struct KeptReport {
    std::vector<nlohmann::json::object_t> checks, gpus;
};
GPUENV_STORED_TYPE(KeptReport, ("checks", "gpus"), checks, gpus)

Path evidence_directory(const Path& state_dir, const std::string& owner) {
    return state_dir / "evidence" / owner;
}

void keep_reports(const CheckResults& results, const Logbook& logbook, const Path& state_dir) {
    std::map<std::string, Result> gravest;
    for (const Status status : {Status::failed, Status::warned}) {
        for (const Result& result : results.report.with_status(status)) {
            for (const std::string& owner : owners_concerned(result, results, logbook)) gravest.emplace(owner, result);
        }
    }
    for (const auto& [owner, result] : gravest) {
        const Path directory = evidence_directory(state_dir, owner);
        std::filesystem::create_directories(directory);
        // Several checks can end within one second.
        const auto time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
        const std::string name = fmt::format("{}_{}-{}.json", time, status_name(result.status), result.check);
        replace_file_durably(directory / name, json_text(report_for(owner, results, logbook), 1) + "\n");
        for (auto files = matching_entries(directory, report_pattern); files.size() > reports_kept;) {
            const Path dropped = least_needed(files);
            unlink(dropped.c_str());
            std::erase(files, dropped);
        }
    }
}

std::vector<Json> read_kept_reports(const Path& directory, Strings& notices) {
    std::vector<Json> reports;
    for (const Path& file : matching_entries(directory, report_pattern)) {
        if (const std::string text = read_if_possible(file); decode_if_possible<KeptReport>(text)) {
            reports.push_back(Json::parse(text));
        } else {
            notices.push_back(fmt::format("{} is damaged or cannot be read, so it is left out", file.native()));
        }
    }
    return reports;
}

}  // namespace gpuenv::health
