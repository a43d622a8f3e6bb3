#include "config/section_readers.hpp"

#include "config/layers.hpp"

namespace gpuenv {
namespace {

std::string read_absolute(const ConfigValue& value) {
    std::string path = value.text();
    if (!path.starts_with('/')) value.report_problem(fmt::format("{} is not an absolute path", quote(path)));
    return path;
}

std::string read_optional_check(const ConfigValue& value) {
    return value.one_of(words(optional_check_ids));
}

/// `setting` is what `value` was read as.
template <typename Setting>
std::optional<Setting> if_valid(const ConfigValue& value, Setting setting) {
    return value.problem().empty() ? std::optional(std::move(setting)) : std::nullopt;
}

}  // namespace

GateSettings read_gate(const ConfigValue& value) {
    GateSettings gate;
    ConfigObject keys(value);
    if (const auto mode = keys["mode"]) {
        gate.mode = mode->one_of({"enforce", "observe"}) == "observe" ? GateMode::observe : GateMode::enforce;
    }
    if (const auto level = keys["level"]) gate.level = parse_level(level->one_of(level_names()));
    if (const auto timeout = keys["timeout_s"]) gate.timeout = if_valid(*timeout, timeout->seconds());
    if (const auto path = keys["library_path"]) gate.library_path = if_valid(*path, read_each(*path, read_absolute));
    if (const auto directory = keys["state_dir"]) gate.state_dir = if_valid(*directory, read_absolute(*directory));
    if (const auto time = keys["deep_s"]) gate.deep_time = if_valid(*time, time->seconds());
    if (const auto share = keys["max_drained"]) {
        gate.max_drained =
            if_valid(*share, share->positive_number("a fraction such as 0.25", 1)).value_or(unknown_drain_limit);
    }
    if (const auto skip = keys["skip"]) gate.skip = if_valid(*skip, read_each(*skip, read_optional_check));
    if (const auto file = keys["prometheus_file"]) gate.prometheus_file = if_valid(*file, read_absolute(*file));
    if (const auto directory = keys["report_dir"]) gate.report_dir = if_valid(*directory, read_absolute(*directory));
    if (const auto resumes = keys["auto_resume"]) gate.auto_resume = resumes->flag();
    if (const auto time = keys["reuse_s"]) gate.reuse_time = if_valid(*time, time->seconds_or_zero());
    if (const auto requeues = keys["requeue"]) gate.requeue = requeues->flag();
    for (const StrayMember& stray : keys.reject_other_keys()) {
        if (stray.meant == "max_drained") gate.max_drained = unknown_drain_limit;
    }
    gate.problem = value.problem();
    return gate;
}

void read_stray_gate(const StrayMember& stray, GateSettings& gate) {
    if (stray.meant == "gate") merge_into(gate, read_gate(stray.value));
    if (stray.meant.empty()) keep_first_problem(gate.problem, stray.value.problem());
}

}  // namespace gpuenv
