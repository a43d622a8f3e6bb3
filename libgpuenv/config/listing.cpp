#include "config/listing.hpp"

#include <fmt/format.h>

#include "config/catalog.hpp"
#include "config/layers.hpp"

namespace gpuenv {
namespace {

std::vector<ListedProfile> list_partition(const Config& config, const std::string& partition) {
    const Catalog catalog(config, partition);
    catalog.require_whole_rule();
    std::vector<ListedProfile> listed;
    for (const auto& [key, name] : config.names) {
        if (!catalog.defines(key) || !catalog.allows(name)) continue;
        const Strings default_in = name == catalog.default_name() ? Strings{partition} : Strings{};
        listed.push_back({catalog.definition(name), default_in, {}, catalog.problem_with(name)});
    }
    return listed;
}

std::vector<ListedProfile> list_everywhere(const Config& config) {
    std::map<std::string, ListedProfile> by_key;
    for (const auto& [key, profile] : config.profiles) by_key[key].profile = profile;
    for (const PartitionRule& rule : config.partitions) {
        const auto add_patterns = [&](Strings& to) { to.insert(to.end(), rule.match.begin(), rule.match.end()); };
        for (const auto& [key, profile] : rule.profiles) {
            if (config.profiles.contains(key)) continue;
            add_patterns(by_key.emplace(key, ListedProfile{profile, {}, {}}).first->second.only_in);
        }
        if (!rule.problem.empty()) continue;
        if (const auto name = Catalog(config, &rule).default_name()) add_patterns(by_key[lowercase(*name)].default_in);
    }
    std::vector<ListedProfile> listed;
    listed.reserve(by_key.size());
    for (auto& [key, entry] : by_key) {
        entry.problem = problem_everywhere(config, entry.profile.name);
        listed.push_back(std::move(entry));
    }
    return listed;
}

std::string remarks(const ListedProfile& entry) {
    const Profile& profile = entry.profile;
    Strings parts;
    if (profile.description) parts.push_back(*profile.description);
    if (!profile.aliases.empty()) parts.push_back(fmt::format("(also {})", join(profile.aliases, ", ")));
    if (!entry.default_in.empty()) parts.push_back(fmt::format("[default in {}]", join(entry.default_in, ", ")));
    if (!entry.only_in.empty()) parts.push_back(fmt::format("[only in {}]", join(entry.only_in, ", ")));
    if (profile.deprecated) parts.push_back(fmt::format("[deprecated: {}]", *profile.deprecated));
    if (!entry.problem.empty()) parts.emplace_back("[broken: `gpuenv validate` shows the error]");
    return printable(join(parts, " "));
}

}  // namespace

std::vector<ListedProfile> list_profiles(const Config& config, const std::string& partition) {
    return partition.empty() ? list_everywhere(config) : list_partition(config, partition);
}

std::string format_listing(const std::vector<ListedProfile>& profiles) {
    if (profiles.empty()) return "There are no profiles.\n";
    std::size_t width = 0;
    for (const ListedProfile& entry : profiles) width = std::max(width, printable(entry.profile.name).size());
    std::string text;
    for (const ListedProfile& entry : profiles) {
        const std::string name = printable(entry.profile.name);
        const std::string about = remarks(entry);
        text += about.empty() ? name + "\n" : fmt::format("{:{}}  {}\n", name, width, about);
    }
    return text;
}

std::optional<std::string> broken_rules_warning(const Config& config) {
    Strings partitions;
    std::string problem;
    for (const PartitionRule& rule : config.partitions) {
        if (rule.problem.empty()) continue;
        partitions.insert(partitions.end(), rule.match.begin(), rule.match.end());
        keep_first_problem(problem, rule.problem);
    }
    if (problem.empty()) return std::nullopt;
    return fmt::format(
        "warning: no profile can be used in partition {}, because the config is broken: {}; tell the admin",
        excerpt(join(partitions, ", "), 300), problem);
}

std::vector<ProfileSetting> settings_of(const Profile& profile) {
    std::vector<ProfileSetting> settings;
    for (const auto& [key, field] : path_settings) {
        if (const auto& setting = profile.*field) settings.push_back({key, setting->path, setting->origin});
    }
    const std::string own = "profile " + profile.name;
    if (profile.required_network) settings.push_back({"nccl_net.require", *profile.required_network, own});
    if (profile.nccl_in_containers == true) settings.push_back({"containers.nccl", "true", own});
    if (profile.modules)
        settings.push_back({"modules", join(profile.modules->load.value_or(Strings()), " "), profile.modules->origin});
    for (const EnvRule& rule : profile.env) settings.push_back({rule.name, join(rule.values, ":"), rule.origin});
    return settings;
}

Json settings_json(const std::vector<ProfileSetting>& settings) {
    Json list = Json::array();
    for (const auto& [key, value, rule] : settings) list.push_back({{"key", key}, {"value", value}, {"rule", rule}});
    return list;
}

}  // namespace gpuenv
