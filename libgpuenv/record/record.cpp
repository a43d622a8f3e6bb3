#include "record/record.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace gpuenv {

// A missing field takes its default and an unknown one is skipped, so a field can be added without a new format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Software, path, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobGpu, bus, name, uuid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobDetails, is_known, nvcc, compiler, nccl, python, packages, driver,
                                                gpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobRecord, job, array_job, array_task, cluster, name, time, partition,
                                                nodes, directory, output, profile, chosen_by, config, saved_profile,
                                                frozen_project, left_out, modules, variables, details)

bool is_job_id(std::string_view text) {
    const std::size_t joint = text.find_first_of("_+");
    return parse_number(text.substr(0, joint)) &&
           (joint == std::string_view::npos || parse_number(text.substr(joint + 1)));
}

std::string encode_job(const JobRecord& record) {
    nlohmann::json document = record;
    document["version"] = record_format;
    return document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

JobRecord decode_job(const std::string& text) try {
    constexpr std::int64_t year_3000 = 32'503'680'000;
    const auto document = nlohmann::json::parse(text);
    const nlohmann::json& version = document.at("version");
    if (version.is_number() && version > record_format) fail("a newer gpuenv wrote it; use that release to read it");
    if (version != record_format || !document.at("time").is_number_integer()) fail("it is damaged");
    auto record = document.get<JobRecord>();
    if (!parse_number(record.job) || !is_job_id(record.title()) || record.profile.empty() || record.time < 0 ||
        record.time > year_3000)
        fail("it is damaged");
    return record;
} catch (const nlohmann::json::exception&) {
    fail("it is damaged");
}

}  // namespace gpuenv
