#include "record/record_report.hpp"

#include "base/calendar.hpp"

#include "base/error.hpp"
#include "config/listing.hpp"
#include "launch/saved_profile.hpp"
#include "record/record.hpp"
#include "record/store.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {
namespace {

std::vector<ProfileSetting> recorded_settings(const JobRecord& record) {
    const auto config = saved_config(state_of(record), record.profile, record.partition);
    auto settings = config ? settings_of(config->profiles.begin()->second) : std::vector<ProfileSetting>();
    for (const std::string& name : record.left_out) settings.push_back({name, "(not recorded)", ""});
    return settings;
}

Json software_json(const Software& software) {
    return software.path.empty() ? Json() : Json{{"version", or_null(software.version)}, {"path", software.path}};
}

std::array<std::pair<const char*, const Software*>, 4> software_of(const JobDetails& details) {
    return {{{"nvcc", &details.nvcc},
             {"compiler", &details.compiler},
             {"nccl", &details.nccl},
             {"python", &details.python}}};
}

}  // namespace

JobRecord required_record(const std::string& id, const Environment& environment) {
    if (!is_job_id(id)) refuse("{} is not a job id such as 1234 or 1234_5; `gpuenv job` lists your jobs", quote(id));
    const RecordStore store(environment);
    auto record = store.find(id, SlurmSite::of_users_jobs(environment).cluster());
    if (!record) {
        fail(
            "there is no record of job {} in {}; a job gets one when it starts with a profile, and `gpuenv job` lists "
            "them",
            id, store.directory().native());
    }
    return *record;
}

Json job_json(const JobRecord& record) {
    const JobDetails& details = record.details;
    Json document{{"job", record.job.empty() ? record.title() : record.job},
                  {"array_job", or_null(record.array_job)},
                  {"array_task", or_null(record.array_task)},
                  {"name", record.name},
                  {"cluster", record.cluster},
                  {"time", utc_time(record.time)},
                  {"profile", record.profile},
                  {"chosen_by", record.chosen_by},
                  {"partition", record.partition},
                  {"nodes", or_null(record.nodes)},
                  {"directory", record.directory},
                  {"output", Json::array()},
                  {"settings", settings_json(recorded_settings(record))},
                  {"modules", record.modules},
                  {"complete", details.is_known}};
    for (const std::string& pattern : record.output) document["output"].push_back(output_name(pattern, record));
    for (const auto& [name, software] : software_of(details)) document[name] = software_json(*software);
    document["packages"] = details.packages;
    document["driver"] = or_null(details.driver);
    document["gpus"] = Json::array();
    for (const auto& [bus, name, uuid] : details.gpus)
        document["gpus"].push_back({{"bus", bus}, {"name", name}, {"uuid", uuid}});
    document["variables"] = record.variables;
    return document;
}

std::vector<Fact> facts_of(const JobRecord& record) {
    std::vector<Fact> facts;
    const auto add = [&](const std::string& subject, const std::string& value) {
        Fact* earlier = find_first(facts, [&](const Fact& fact) { return fact.subject == subject; });
        if (earlier != nullptr) earlier->value += ", " + value;
        if (earlier == nullptr && !value.empty()) facts.push_back({subject, value});
    };
    add("profile", record.profile);
    add("partition", record.partition);
    add("nodes", record.nodes);
    add("driver", record.details.driver);
    for (const auto& [bus, name, uuid] : record.details.gpus) add("GPU " + bus, join({name, uuid}, "  "));
    for (const auto& [name, software] : software_of(record.details))
        add(name, std::string(trimmed(software->version + "  " + software->path)));
    for (const auto& [name, version] : record.details.packages) add("package " + name, version);
    add("modules", join(record.modules, " "));
    for (const ProfileSetting& setting : recorded_settings(record))
        add("setting " + setting.key, setting.value.empty() ? "(empty)" : setting.value);
    for (const auto& [name, value] : record.variables) add("variable " + name, value.empty() ? "(empty)" : value);
    return facts;
}

std::vector<Difference> differences(JobRecord first, JobRecord second) {
    if (!first.details.is_known || !second.details.is_known) first.details = second.details = {};
    std::vector<Difference> found;
    for (const Fact& fact : facts_of(first)) found.push_back({fact.subject, fact.value, std::nullopt});
    for (const Fact& fact : facts_of(second)) {
        Difference* known = find_first(found, [&](const Difference& one) { return one.subject == fact.subject; });
        (known == nullptr ? found.emplace_back(Difference{fact.subject, {}, {}}) : *known).second = fact.value;
    }
    std::erase_if(found, [](const Difference& one) { return one.first == one.second; });
    return found;
}

}  // namespace gpuenv
