#include "config/layers.hpp"

namespace gpuenv {
namespace {

template <typename T>
void replace_if_given(std::optional<T>& earlier, const std::optional<T>& later) {
    if (later) earlier = later;
}

Strings united(const std::optional<Strings>& first, const std::optional<Strings>& second) {
    Strings all = first.value_or(Strings());
    for (const std::string& item : second.value_or(Strings())) push_unique(all, item);
    return all;
}

bool supersedes(const EnvRule& later, const EnvRule& earlier) {
    using Action = EnvRule::Action;
    if (later.name != earlier.name) return false;
    return later.action == Action::set || later.action == Action::unset ||
           (later.action == Action::set_default && earlier.action == Action::set_default);
}

}  // namespace

void keep_first_problem(std::string& earlier, const std::string& later) {
    if (earlier.empty()) earlier = later;
}

// Each of these names every field of `later`, so that a new field does not compile until it is merged here.

void merge_into(Profile& profile, const Profile& later) {
    const auto& [name, place, description, deprecated, extends, aliases, cuda, host_compiler, cudnn, nccl, python,
                 net_plugin, required_network, nccl_in_containers, library_path, shadow, modules, env, ancestors,
                 problem] = later;
    replace_if_given(profile.description, description);
    replace_if_given(profile.deprecated, deprecated);
    replace_if_given(profile.extends, extends);
    profile.aliases = united(profile.aliases, aliases);
    for (const auto& [key, setting] : path_settings) replace_if_given(profile.*setting, later.*setting);
    replace_if_given(profile.required_network, required_network);
    replace_if_given(profile.nccl_in_containers, nccl_in_containers);
    replace_if_given(profile.library_path, library_path);
    replace_if_given(profile.shadow, shadow);
    if (modules) merge_into(profile.modules ? *profile.modules : profile.modules.emplace(), *modules);
    merge_into(profile.env, env);
    profile.ancestors = united(profile.ancestors, ancestors);
    keep_first_problem(profile.problem, problem);
}

void merge_into(Modules& modules, const Modules& later) {
    const auto& [init, timeout, purge, use, load, origin] = later;
    replace_if_given(modules.init, init);
    replace_if_given(modules.timeout, timeout);
    replace_if_given(modules.purge, purge);
    replace_if_given(modules.use, use);
    replace_if_given(modules.load, load);
    modules.origin = origin;
}

void merge_into(GateSettings& gate, const GateSettings& later) {
    const auto& [mode, level, timeout, library_path, state_dir, deep_time, max_drained, skip, prometheus_file,
                 report_dir, auto_resume, reuse_time, requeue, problem] = later;
    replace_if_given(gate.mode, mode);
    replace_if_given(gate.level, level);
    replace_if_given(gate.timeout, timeout);
    replace_if_given(gate.library_path, library_path);
    replace_if_given(gate.state_dir, state_dir);
    replace_if_given(gate.deep_time, deep_time);
    replace_if_given(gate.max_drained, max_drained);
    replace_if_given(gate.skip, skip);
    replace_if_given(gate.prometheus_file, prometheus_file);
    replace_if_given(gate.report_dir, report_dir);
    replace_if_given(gate.auto_resume, auto_resume);
    replace_if_given(gate.reuse_time, reuse_time);
    replace_if_given(gate.requeue, requeue);
    keep_first_problem(gate.problem, problem);
}

void merge_into(std::vector<EnvRule>& rules, const std::vector<EnvRule>& later) {
    for (const EnvRule& rule : later) {
        std::erase_if(rules, [&](const EnvRule& earlier) { return supersedes(rule, earlier); });
    }
    rules.insert(rules.end(), later.begin(), later.end());
}

bool loads_or_purges(const Modules& modules) {
    return modules.purge.value_or(false) || !modules.load.value_or(Strings()).empty();
}

Profile extend(const Profile& parent, const Profile& child) {
    Profile profile = parent;
    merge_into(profile, child);
    profile.name = child.name;
    profile.place = child.place;
    profile.description = child.description;
    profile.deprecated = child.deprecated;
    profile.aliases = child.aliases;
    if (!parent.name.empty()) profile.ancestors.insert(profile.ancestors.begin(), parent.name);
    if (parent.modules && child.modules) {
        profile.modules->use = united(parent.modules->use, child.modules->use);
        profile.modules->load = united(parent.modules->load, child.modules->load);
    }
    return profile;
}

}  // namespace gpuenv
