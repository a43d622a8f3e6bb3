#include "record/record.hpp"

#include "base/stored.hpp"

namespace gpuenv {

GPUENV_STORED_TYPE(Software, (), path, version)
GPUENV_STORED_TYPE(JobGpu, (), bus, name, uuid)
GPUENV_STORED_TYPE(JobDetails, (), is_known, nvcc, compiler, nccl, python, packages, driver, gpus)
GPUENV_STORED_TYPE(JobEnd, (), time, exit_code, signal)
GPUENV_STORED_TYPE(JobRecord, ("version", "time"), job, array_job, array_task, cluster, name, time, partition, nodes,
                   directory, output, profile, chosen_by, config, saved_profile, frozen_project, left_out, modules,
                   variables, details, end)

bool is_job_id(std::string_view text) {
    const std::size_t joint = text.find_first_of("_+");
    return parse_number(text.substr(0, joint)) &&
           (joint == std::string_view::npos || parse_number(text.substr(joint + 1)));
}

std::string encode_job(const JobRecord& record) {
    nlohmann::json document = record;
    document["version"] = stored_format;
    return json_text(document) + "\n";
}

JobRecord decode_job(const std::string& text) {
    constexpr std::int64_t year_3000 = 32'503'680'000;
    auto record = decode_stored<JobRecord>(text);
    if (!parse_number(record.job) || !is_job_id(record.title()) || record.profile.empty() || record.time < 0 ||
        record.time > year_3000)
        fail("it is damaged");
    return record;
}

}  // namespace gpuenv
