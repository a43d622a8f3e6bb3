#include "launch/saved_profile.hpp"

#include "base/json.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "env/percent_code.hpp"
#include "env/variables.h"
#include "launch/frozen_project.hpp"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
    static void to_json(json& text, const std::optional<T>& value) { text = value ? json(*value) : json(); }
    static void from_json(const json& text, std::optional<T>& value) {
        value = text.is_null() ? std::nullopt : std::optional<T>(text.get<T>());
    }
};

template <>
struct adl_serializer<gpuenv::Seconds> {
    static void to_json(json& text, gpuenv::Seconds time) { text = time.count(); }
    static void from_json(const json& text, gpuenv::Seconds& time) { time = gpuenv::Seconds(text.get<double>()); }
};

}  // namespace nlohmann

namespace gpuenv {

/// What one partition rule makes of the profile.
struct SavedRule {
    Strings match;
    std::string origin;
    std::vector<GpuArch> archs;
    std::optional<Profile> profile;  ///< Resolved. Nothing where it is broken or not allowed.
};

struct SavedProfile {
    std::string file;
    std::optional<Seconds> timeout;
    bool is_default = false;
    std::vector<SavedRule> rules;
    bool job_records = true;
};

// The structured binding makes it a compile error to give a type a field that is not saved.
#define GPUENV_SAVE_EVERY_FIELD(Type, ...)                  \
    NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Type, __VA_ARGS__)   \
    inline void name_every_field(const Type& value) {       \
        [[maybe_unused]] const auto& [__VA_ARGS__] = value; \
    }

// A value that lacks a field is ignored as a whole, unless `decode_saved` fills that field in.
GPUENV_SAVE_EVERY_FIELD(GpuArch, number, suffix)
GPUENV_SAVE_EVERY_FIELD(PathSetting, path, origin)
GPUENV_SAVE_EVERY_FIELD(EnvRule, action, name, values, origin)
GPUENV_SAVE_EVERY_FIELD(Modules, init, timeout, purge, use, load, origin)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, name, deprecated, aliases, cuda, host_compiler, cudnn, nccl, python,
                                   net_plugin, required_network, nccl_in_containers, library_path, shadow, modules, env,
                                   ancestors)
GPUENV_SAVE_EVERY_FIELD(SavedRule, match, origin, archs, profile)
GPUENV_SAVE_EVERY_FIELD(SavedProfile, file, timeout, is_default, rules, job_records)

/// A new field that acts on a job must also be saved above. `place`, `description`, `extends` and `problem`
/// do not act on one.
inline void name_every_field(const Profile& value) {
    [[maybe_unused]] const auto& [name, place, description, deprecated, extends, aliases, cuda, host_compiler, cudnn,
                                  nccl, python, net_plugin, required_network, nccl_in_containers, library_path, shadow,
                                  modules, env, ancestors, problem] = value;
}

namespace {

constexpr std::size_t saved_size_limit = 100'000;  // The kernel takes 128 KiB for one variable.

SavedRule saved_rule(const Config& config, const PartitionRule* rule, Strings match, const std::string& name) {
    SavedRule saved{std::move(match), rule == nullptr ? "" : rule->origin, {}, {}};
    if (rule != nullptr) saved.archs = rule->archs;
    const Catalog catalog(config, rule);
    const std::string& own_name = known_name(config, name);
    if (catalog.defines(lowercase(own_name)) && catalog.allows(own_name) && catalog.problem_with(own_name).empty())
        saved.profile = catalog.resolve(own_name);
    return saved;
}

Value encode_saved(const Config& config, bool is_default, std::vector<SavedRule> rules) {
    const nlohmann::json document =
        SavedProfile{config.file, config.modules.timeout, is_default, std::move(rules), config.job_records};
    const std::string text = percent_encode(document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    return text.size() > saved_size_limit ? Value() : text;
}

SavedProfile decode_saved(const std::string& text) {
    auto document = nlohmann::json::parse(percent_decode(text).value_or(""));
    // The record of a job that an older release started lacks these.
    document.emplace("job_records", true);
    for (nlohmann::json& rule : document.at("rules")) {
        if (!rule.at("profile").is_object()) continue;
        for (const char* field : {"net_plugin", "required_network", "nccl_in_containers"})
            rule["profile"].emplace(field, nullptr);
        rule["profile"].emplace("ancestors", Strings());
    }
    return document.get<SavedProfile>();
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

Value saved_name(const Environment& job) try {
    if (!job.contains(saved_profile_variable)) return std::nullopt;
    for (const SavedRule& rule : decode_saved(job.at(saved_profile_variable)).rules) {
        if (rule.profile) return rule.profile->name;
    }
    return std::nullopt;
} catch (const nlohmann::json::exception&) {
    return std::nullopt;
}

std::optional<Config> saved_config(const Environment& job, const Value& name, const std::string& partition) try {
    if (!job.contains(saved_profile_variable)) return std::nullopt;
    const SavedProfile saved = decode_saved(job.at(saved_profile_variable));
    const SavedRule* found = find_first(saved.rules, [&](const SavedRule& rule) {
        return has_any(rule.match, [&](const std::string& pattern) { return matches_partition(pattern, partition); });
    });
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
} catch (const nlohmann::json::exception&) {
    return std::nullopt;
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
