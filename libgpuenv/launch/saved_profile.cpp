#include "launch/saved_profile.hpp"

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "env/state_codec.hpp"
#include "env/variables.h"
#include "launch/frozen_project.hpp"

namespace gpuenv {

/// What one partition rule makes of the profile.
struct SavedRule {
    Strings match;
    std::string origin;
    std::vector<GpuArch> archs{};
    std::optional<Profile> profile{};  ///< Resolved. Nothing where it is broken or not allowed.
};

struct SavedProfile {
    std::string file;
    std::optional<Seconds> timeout;
    bool is_default = false;
    std::vector<SavedRule> rules;
    bool job_records = true;
};

// Job records hold these keys too, so none may be renamed.
GPUENV_STATE_FIELDS(GpuArch, number, suffix)
GPUENV_STATE_FIELDS(PathSetting, path, origin)
GPUENV_STATE_FIELDS(EnvRule, action, name, values, origin)
GPUENV_STATE_FIELDS(Modules, init, timeout, purge, use, load, origin)
GPUENV_STATE_FIELDS(Profile, name, place, description, deprecated, extends, aliases, cuda, host_compiler, cudnn, nccl,
                    python, net_plugin, required_network, nccl_in_containers, library_path, shadow, modules, env,
                    ancestors, problem)
GPUENV_STATE_FIELDS(SavedRule, match, origin, archs, profile)
GPUENV_STATE_FIELDS(SavedProfile, file, timeout, is_default, rules, job_records)

namespace {

SavedRule saved_rule(const Config& config, const PartitionRule* rule, Strings match, const std::string& name) {
    SavedRule saved{.match = std::move(match), .origin = rule == nullptr ? "" : rule->origin};
    if (rule != nullptr) saved.archs = rule->archs;
    const Catalog catalog(config, rule);
    const std::string& own_name = known_name(config, name);
    if (!catalog.defines(lowercase(own_name)) || !catalog.allows(own_name) || !catalog.problem_with(own_name).empty())
        return saved;
    Profile& profile = saved.profile.emplace(catalog.resolve(own_name));
    // These do not act on a job, and a project's description may hold secrets.
    profile.place.clear();
    profile.description = profile.extends = std::nullopt;
    return saved;
}

Value encode_saved(const Config& config, bool is_default, std::vector<SavedRule> rules) {
    const std::string text = encode_state(SavedProfile{.file = config.file,
                                                       .timeout = config.modules.timeout,
                                                       .is_default = is_default,
                                                       .rules = std::move(rules),
                                                       .job_records = config.job_records});
    return text.size() > state_size_limit ? Value() : text;
}

std::optional<SavedProfile> decode_saved(const Environment& job) {
    return decode_state<SavedProfile>(text_of(job, saved_profile_variable));
}

}  // namespace

Value save_profile(const Config& config, const std::string& name, const std::string& partition, bool is_default) {
    return encode_saved(config, is_default, {saved_rule(config, rule_for(config, partition), {partition}, name)});
}

Value save_profile_for_any_partition(const Config& config, const std::string& name) {
    std::vector<SavedRule> rules;
    rules.reserve(config.partitions.size() + 1);
    for (const PartitionRule& rule : config.partitions) rules.push_back(saved_rule(config, &rule, rule.match, name));
    rules.push_back(saved_rule(config, nullptr, {"*"}, name));
    return encode_saved(config, false, std::move(rules));
}

bool can_read_saved_profile(const Environment& job) {
    return decode_saved(job).has_value();
}

Value saved_name(const Environment& job) {
    const SavedProfile saved = decode_saved(job).value_or(SavedProfile());
    for (const SavedRule& rule : saved.rules) {
        if (rule.profile) return rule.profile->name;
    }
    return std::nullopt;
}

std::optional<Config> saved_config(const Environment& job, const Value& name, const std::string& partition) {
    const SavedProfile saved = decode_saved(job).value_or(SavedProfile());
    const SavedRule* found = row_for_partition(saved.rules, partition);
    if (found == nullptr || !found->profile) return std::nullopt;

    const Profile& profile = *found->profile;
    Config config;
    config.file = saved.file;
    config.job_records = saved.job_records;
    config.modules.timeout = saved.timeout;
    config.profiles[lowercase(profile.name)] = profile;
    config.names[lowercase(profile.name)] = profile.name;
    for (const std::string& alias : profile.aliases) config.names[lowercase(alias)] = profile.name;
    PartitionRule& rule = config.partitions.emplace_back();
    rule.match = found->match;
    rule.origin = found->origin;
    rule.archs = found->archs;
    if (saved.is_default) rule.default_profile = profile.name;
    const bool is_wanted = name ? config.names.contains(lowercase(*name)) : saved.is_default;
    return is_wanted ? std::optional(config) : std::nullopt;
}

Config config_with_profile(const Path& file, const std::string& name, const std::string& partition,
                           const Environment& job) {
    const auto saved = saved_config(job, name, partition);
    const auto load = [&] { return with_frozen_project(load_config(file), name, job); };
    if (!saved || saved->file != std::filesystem::absolute(file)) return load();
    try {
        Config config = load();
        select_profile(config, name, partition);
        return config;
    } catch (const Error&) {
        return *saved;
    }
}

}  // namespace gpuenv
