#include "record/record.hpp"

#include "base/stored.hpp"

namespace gpuenv {

GPUENV_STORED_TYPE(Software, (), path, version)
GPUENV_STORED_TYPE(JobGpu, (), bus, name, uuid)
GPUENV_STORED_TYPE(JobDetails, (), is_known, nvcc, compiler, nccl, python, packages, driver, gpus)
GPUENV_STORED_TYPE(JobEnd, (), time, exit_code, signal)
GPUENV_STORED_TYPE(LoadedLibrary, (), name, path, version)
GPUENV_STORED_TYPE(Program, (), path, libraries, not_loaded, python, packages, has_all_packages, modules, variables,
                   hidden_variables)
GPUENV_STORED_TYPE(JobRecord, ("version", "time"), job, array_job, array_task, cluster, name, time, partition, nodes,
                   directory, output, profile, chosen_by, config, saved_profile, frozen_project, left_out,
                   hidden_settings, modules, variables, hidden_variables, details, gpu_count, is_watched,
                   has_all_programs, programs, images, is_open, end)

namespace {

// A path can hold any bytes, and JSON only UTF-8. So in any other text, each byte above 127 is stored as one of the
// private characters U+EF80 to U+EFFF.

std::size_t next_stand_in(const std::string& text, std::size_t from) {
    const std::size_t at = std::min(text.find("\xEE\xBE", from), text.find("\xEE\xBF", from));
    return at != std::string::npos && at + 2 < text.size() ? at : std::string::npos;
}

bool is_utf8(const nlohmann::json& text) {
    using Handler = nlohmann::json::error_handler_t;
    return text.dump(-1, ' ', false, Handler::ignore) == text.dump(-1, ' ', false, Handler::replace);
}

void store_bytes(std::string& text) {
    if (!has_any(text, [](unsigned char byte) { return byte > 127; }) ||
        (is_utf8(text) && next_stand_in(text, 0) == std::string::npos))
        return;
    std::string stored;
    for (const unsigned char byte : text) {
        if (byte > 127) stored += byte < 0xC0U ? "\xEE\xBE" : "\xEE\xBF";
        stored += static_cast<char>(byte > 127 ? byte & 0xBFU : byte);
    }
    text = stored;
}

void restore_bytes(std::string& text) {
    for (std::size_t at = 0; (at = next_stand_in(text, at)) != std::string::npos; ++at)
        text.replace(at, 3, 1, static_cast<char>(text[at + 2] | (text[at + 1] == '\xBF' ? 0x40 : 0)));
}

// NOLINTNEXTLINE(misc-no-recursion)
void change_texts(nlohmann::json& value, void (*change)(std::string&)) {
    if (value.is_string()) change(value.get_ref<std::string&>());
    if (!value.is_structured()) return;
    for (nlohmann::json& part : value) change_texts(part, change);
}

nlohmann::json document_of(const JobRecord& record, void (*change)(std::string&)) {
    nlohmann::json document = record;
    document["version"] = stored_format;
    change_texts(document, change);
    return document;
}

bool is_plausible(std::int64_t time) {
    constexpr std::int64_t year_3000 = 32'503'680'000;
    return time >= 0 && time <= year_3000;
}

}  // namespace

bool is_job_id(std::string_view text) {
    const std::size_t joint = text.find_first_of("_+");
    return parse_number(text.substr(0, joint)) &&
           (joint == std::string_view::npos || parse_number(text.substr(joint + 1)));
}

std::string plain_id(const std::string& id) {
    const Strings parts = split(id, '+');
    const std::int64_t first = parse_number(parts.at(0)).value_or(0);
    return parts.size() == 2 ? std::to_string(first + parse_number(parts[1]).value_or(0)) : id;
}

std::string encode_job(const JobRecord& record) {
    return document_of(record, store_bytes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string encode_task(const JobRecord& record) {
    const nlohmann::json whole = document_of(record, store_bytes);
    nlohmann::json part;
    for (const char* key :
         {"version", "job", "array_job", "array_task", "time", "partition", "profile", "nodes", "output", "end"})
        part[key] = whole.at(key);
    return part.dump() + "\n";
}

JobRecord decode_job(const std::string& text) {
    auto record = decode_stored<JobRecord>(text);
    if (next_stand_in(text, 0) != std::string::npos) record = document_of(record, restore_bytes).get<JobRecord>();
    if (!parse_number(record.job) || !is_job_id(record.title()) || record.profile.empty() ||
        !is_plausible(record.time) || !is_plausible(record.end.time))
        fail("it is damaged");
    return record;
}

}  // namespace gpuenv
