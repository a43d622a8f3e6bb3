#include "record/record_report.hpp"

#include "base/calendar.hpp"

#include "base/error.hpp"
#include "config/listing.hpp"
#include "launch/saved_profile.hpp"
#include "record/programs.hpp"
#include "record/store.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {
namespace {

constexpr const char* not_recorded = "(not recorded)";

std::vector<ProfileSetting> recorded_settings(const JobRecord& record) {
    const auto config = saved_config(state_of(record), record.profile, record.partition);
    auto settings = config ? settings_of(config->profiles.begin()->second) : std::vector<ProfileSetting>();
    for (const std::string& name : record.left_out) settings.push_back({name, not_recorded, ""});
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

/// The record with the software of the program that used the GPU, in place of what the job started with.
JobRecord as_it_ran(JobRecord record) {
    const Program* program = main_program(record);
    if (program == nullptr) return record;
    record.details.python = program->python;
    record.details.packages = program->packages;
    record.modules = program->modules;
    // It differs from rank to rank, so no program notes it.
    const Value devices = lookup(record.variables, "CUDA_VISIBLE_DEVICES");
    record.variables = program->variables;
    assign(record.variables, "CUDA_VISIBLE_DEVICES", devices);
    record.hidden_variables = program->hidden_variables;
    return record;
}

Json program_json(const Program& program) {
    Json libraries = Json::array();
    for (const auto& [name, path, version] : program.libraries)
        libraries.push_back({{"name", name}, {"path", path}, {"version", or_null(version)}});
    return {{"path", program.path},
            {"libraries", libraries},
            {"not_loaded", program.not_loaded},
            {"python", software_json(program.python)},
            {"packages", program.packages},
            {"modules", program.modules}};
}

class Facts {
public:
    void add(const std::string& subject, const std::string& value, const std::string& digest = "") {
        Fact* earlier = find_first(list, [&](const Fact& fact) { return fact.subject == subject; });
        if (earlier != nullptr) *earlier = {subject, earlier->value + ", " + value, earlier->digest + digest};
        if (earlier == nullptr && !value.empty()) list.push_back({subject, value, digest});
    }
    void add(const std::string& subject, const Software& software) {
        add(subject, std::string(trimmed(software.version + "  " + software.path)));
    }
    void add_libraries(const std::string& prefix, const Program& program) {
        for (const auto& [name, path, version] : program.libraries)
            add(fmt::format("{}library {}", prefix, name), Software{path, version});
        add(prefix + "not loaded", join(program.not_loaded, " "));
    }
    /// Only what sets them apart from the main one.
    void add_other_programs(const JobRecord& record) {
        const Program* main = main_program(record);
        int number = 1;
        for (const Program& program : record.programs) {
            if (&program == main || is_monitor(program)) continue;
            const std::string name = fmt::format("program {}", ++number);
            add(name, program.path);
            Program own = program;
            std::erase_if(own.libraries,
                          [&](const LoadedLibrary& library) { return contains(main->libraries, library); });
            add_libraries(name + " ", own);
            for (const auto& [package, version] : program.packages) {
                if (version != text_of(main->packages, package))
                    add(fmt::format("{} package {}", name, package), version);
            }
            if (program.modules != main->modules)
                add(name + " modules", program.modules.empty() ? "(none)" : join(program.modules, " "));
        }
    }

    std::vector<Fact> list;
};

std::string why_unobserved(const JobRecord& record) {
    if (!record.images.empty()) return "because gpuenv does not look into a container";
    if (!record.is_watched) {
        return record.gpu_count == 0 && record.details.gpus.empty()
                   ? "because only a job with GPUs or with the preload library is watched"
                   : R"(because it ran without the preload library, as under "shadow": "path")";
    }
    return record.is_open ? "so far, and a step adds its programs only when it ends" : "to ask for a GPU library";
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

Json job_json(const JobRecord& stored) {
    const JobRecord record = as_it_ran(stored);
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
    for (const auto& [name, digest] : record.hidden_variables) document["variables"][name] = not_recorded;
    document["observed"] = is_observed(record);
    document["programs"] = Json::array();
    for (const Program& program : record.programs) document["programs"].push_back(program_json(program));
    document["images"] = record.images;
    document["gaps"] = gaps_in(record);
    return document;
}

std::vector<Fact> facts_of(const JobRecord& stored) {
    const JobRecord record = as_it_ran(stored);
    Facts facts;
    facts.add("profile", record.profile);
    facts.add("partition", record.partition);
    facts.add("nodes", record.nodes);
    facts.add("driver", record.details.driver);
    for (const auto& [bus, name, uuid] : record.details.gpus) facts.add("GPU " + bus, join({name, uuid}, "  "));
    for (const std::string& image : record.images) facts.add("image", image);
    if (const Program* program = main_program(record)) {
        facts.add("program", program->path);
        facts.add_libraries("", *program);
    }
    for (const auto& [name, software] : software_of(record.details)) facts.add(name, *software);
    for (const auto& [name, version] : record.details.packages) facts.add("package " + name, version);
    facts.add("modules", join(record.modules, " "));
    facts.add_other_programs(record);
    for (const ProfileSetting& setting : recorded_settings(record))
        facts.add("setting " + setting.key, setting.value.empty() ? "(empty)" : setting.value,
                  text_of(record.hidden_settings, setting.key));
    for (const auto& [name, value] : record.variables) facts.add("variable " + name, value.empty() ? "(empty)" : value);
    for (const auto& [name, digest] : record.hidden_variables) facts.add("variable " + name, not_recorded, digest);
    return facts.list;
}

Strings gaps_in(const JobRecord& record) {
    Strings gaps;
    const std::string job = record.title();
    if (record.is_of_sibling)
        gaps.push_back(
            fmt::format("The software and the profile of job {} are those of another task of its array.", job));
    if (!record.details.is_known) {
        gaps.push_back(fmt::format(
            "The record of job {} lacks the GPUs and some versions, because the node's files did not answer in time.",
            job));
    }
    const Program* program = main_program(record);
    if (program == nullptr) {
        gaps.push_back(
            fmt::format("In job {}, no program was observed {}. Its record shows how it started, and its script may "
                        "have chosen other software.",
                        job, why_unobserved(record)));
    } else if (!program->has_all_packages) {
        gaps.push_back(
            fmt::format("Some packages of job {} may be missing, because their directory changed or did not "
                        "answer before the job ended.",
                        job));
    }
    if (!record.has_all_programs) gaps.push_back(fmt::format("Job {} ran more programs than a record holds.", job));
    return gaps;
}

std::vector<Difference> differences(JobRecord first, JobRecord second) {
    if (first.is_of_sibling || second.is_of_sibling) {
        first.programs.clear();
        second.programs.clear();
    }
    if (!first.details.is_known || !second.details.is_known) first.details = second.details = {};
    std::vector<Difference> found;
    if (const Program *one = main_program(first), *other = main_program(second);
        (one == nullptr) != (other == nullptr)) {
        found.push_back({"program", one != nullptr ? one->path : Value(), other != nullptr ? other->path : Value()});
        first.programs.clear();
        second.programs.clear();
    }
    const std::vector<Fact> ones = facts_of(first);
    const std::vector<Fact> others = facts_of(second);
    const auto like = [](const Fact& fact, const std::vector<Fact>& facts) {
        return find_first(facts, [&](const Fact& other) { return other.subject == fact.subject; });
    };
    for (const Fact& one : ones) {
        const Fact* other = like(one, others);
        if (other == nullptr || other->value != one.value) {
            found.push_back({one.subject, one.value, other == nullptr ? Value() : other->value});
        } else if (other->digest != one.digest) {
            found.push_back({one.subject, "(one value, not recorded)", "(another value, not recorded)"});
        }
    }
    for (const Fact& other : others) {
        if (like(other, ones) == nullptr) found.push_back({other.subject, std::nullopt, other.value});
    }
    return found;
}

}  // namespace gpuenv
