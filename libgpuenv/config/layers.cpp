#include "config/layers.hpp"

namespace gpuenv {
namespace {

template <typename T>
void replace_if_given(std::optional<T>& earlier, const std::optional<T>& later) {
    if (later) earlier = later;
}

Strings united(const std::optional<Strings>& first, const std::optional<Strings>& second) {
    Strings all = first.value_or(Strings());
    for (const std::string& item : second.value_or(Strings())) {
        if (!contains(all, item)) all.push_back(item);
    }
    return all;
}

bool supersedes(const EnvRule& later, const EnvRule& earlier) {
    using Action = EnvRule::Action;
    if (later.name != earlier.name) return false;
    return later.action == Action::set || later.action == Action::unset ||
           (later.action == Action::set_default && earlier.action == Action::set_default);
}

}  // namespace

void amend(Profile& profile, const Profile& later) {
    replace_if_given(profile.description, later.description);
    replace_if_given(profile.deprecated, later.deprecated);
    replace_if_given(profile.extends, later.extends);
    profile.aliases = united(profile.aliases, later.aliases);
    for (const auto& [key, setting] : path_settings) replace_if_given(profile.*setting, later.*setting);
    replace_if_given(profile.library_path, later.library_path);
    replace_if_given(profile.shadow, later.shadow);
    if (later.modules) amend(profile.modules ? *profile.modules : profile.modules.emplace(), *later.modules);
    amend(profile.env, later.env);
}

void amend(Modules& modules, const Modules& later) {
    replace_if_given(modules.init, later.init);
    replace_if_given(modules.timeout, later.timeout);
    replace_if_given(modules.purge, later.purge);
    replace_if_given(modules.use, later.use);
    replace_if_given(modules.load, later.load);
    modules.origin = later.origin;
}

void amend(GateSettings& gate, const GateSettings& later) {
    replace_if_given(gate.mode, later.mode);
    replace_if_given(gate.level, later.level);
    replace_if_given(gate.timeout, later.timeout);
    replace_if_given(gate.library_path, later.library_path);
    replace_if_given(gate.state_dir, later.state_dir);
    replace_if_given(gate.deep_time, later.deep_time);
    replace_if_given(gate.max_drained, later.max_drained);
    replace_if_given(gate.skip, later.skip);
    replace_if_given(gate.prometheus_file, later.prometheus_file);
}

void amend(std::vector<EnvRule>& rules, const std::vector<EnvRule>& later) {
    for (const EnvRule& rule : later) {
        std::erase_if(rules, [&](const EnvRule& earlier) { return supersedes(rule, earlier); });
    }
    rules.insert(rules.end(), later.begin(), later.end());
}

Profile extend(const Profile& parent, const Profile& child) {
    Profile profile = parent;
    amend(profile, child);
    profile.name = child.name;
    profile.place = child.place;
    profile.description = child.description;
    profile.deprecated = child.deprecated;
    profile.aliases = child.aliases;
    if (parent.modules && child.modules) {
        profile.modules->use = united(parent.modules->use, child.modules->use);
        profile.modules->load = united(parent.modules->load, child.modules->load);
    }
    return profile;
}

}  // namespace gpuenv
