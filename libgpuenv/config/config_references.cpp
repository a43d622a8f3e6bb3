#include "config/config_references.hpp"

#include "base/error.hpp"
#include "config/catalog.hpp"

namespace gpuenv {
namespace {

void index_names(const Profiles& profiles, Config& config) {
    for (const auto& [key, profile] : profiles) config.names.emplace(key, profile.name);
}

void index_aliases(const Profiles& profiles, Config& config, Strings& problems) {
    for (const auto& [key, profile] : profiles) {
        for (const std::string& alias : profile.aliases) {
            const std::string& owner = config.names.emplace(lowercase(alias), profile.name).first->second;
            if (!equal_ignoring_case(owner, profile.name)) {
                problems.push_back(
                    fmt::format("{}.aliases: {} is already a name of profile \"{}\"; choose another alias",
                                profile.place, quote(alias), owner));
            }
        }
    }
}

/// Runs `check`, and notes what it throws as a problem at `place`.
template <typename Check>
void attempt(const std::string& place, const char* key, Strings& problems, Check check) {
    try {
        check();
    } catch (const Error& error) {
        problems.push_back(fmt::format("{}.{}: {}", place, key, error.what()));
    }
}

void check_extends(const Catalog& catalog, const Profiles& profiles, Strings& problems) {
    for (const auto& entry : profiles) {
        const Profile& profile = entry.second;
        if (profile.extends) attempt(profile.place, "extends", problems, [&] { (void)catalog.lineage(profile.name); });
    }
}

void check_partition(const Config& config, const PartitionRule& rule, Strings& problems) {
    const Catalog catalog(config, &rule);
    check_extends(catalog, rule.profiles, problems);
    for (const std::string& name : rule.allow.value_or(Strings())) {
        if (!is_none(name)) attempt(rule.place, "allow", problems, [&] { (void)catalog.canonical(name); });
    }
    if (!rule.default_profile || is_none(*rule.default_profile)) return;
    attempt(rule.place, "default", problems, [&] {
        const std::string name = catalog.canonical(*rule.default_profile);
        if (!catalog.allows(name)) refuse("\"{}\" is not in this partition's \"allow\"; add it there", name);
    });
}

}  // namespace

void link_references(Config& config, Strings& problems) {
    index_names(config.profiles, config);
    for (const PartitionRule& rule : config.partitions) index_names(rule.profiles, config);
    index_aliases(config.profiles, config, problems);
    for (const PartitionRule& rule : config.partitions) index_aliases(rule.profiles, config, problems);

    check_extends(Catalog(config, nullptr), config.profiles, problems);
    for (const PartitionRule& rule : config.partitions) check_partition(config, rule, problems);
}

}  // namespace gpuenv
