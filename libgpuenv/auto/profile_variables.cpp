#include "auto/profile_variables.hpp"

#include <array>
#include <set>

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "config/node_rules.hpp"
#include "launch/activation.hpp"
#include "profile/modules/other_trees.hpp"
#include "profile/modules/twin_trees.hpp"
#include "profile/node_gpus.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t included_scripts_limit = 16;

/// With the shell scripts that it names.
std::string with_included_scripts(const std::string& script) {
    std::set<std::string> files;
    for (const std::string& word : words(script, " \t\n;'\"")) {
        if (files.size() < included_scripts_limit && word.ends_with(".sh") && is_file(word)) files.insert(word);
    }
    std::string text = script;
    for (const std::string& file : files) text += "\n" + read_if_possible(file);
    return text;
}

/// Without those of Slurm and the shell.
Strings variables_named_in(const std::string& text) {
    constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    constexpr std::array shells_own{"IFS", "PWD", "OLDPWD", "UID", "EUID", "PS1", "HOME", "USER", "RANDOM", "HOSTNAME"};
    std::set<std::string> names;
    for (std::size_t at = 0; (at = text.find('$', at)) != std::string::npos;) {
        at += text[at + 1] == '{' ? 2 : 1;
        const std::string name = text.substr(at, text.find_first_not_of(letters, at) - at);
        if (is_identifier(name) && name != lowercase(name) && !contains(shells_own, name) &&
            !starts_with_any(name, std::array{"SLURM", "BASH"}))
            names.insert(name);
    }
    return {names.begin(), names.end()};
}

std::vector<const Profile*> written_profiles(const Config& config) {
    std::vector<const Profile*> profiles;
    for (const auto& entry : config.profiles) profiles.push_back(&entry.second);
    for (const PartitionRule* rule : written_rules(config)) {
        for (const auto& entry : rule->profiles) profiles.push_back(&entry.second);
    }
    return profiles;
}

std::vector<Environment> under_each_profile(const doctor::JobContext& context) {
    std::vector<Environment> environments;
    for (const std::string& name : Catalog(context.config, context.partition).allowed()) {
        try {
            environments.push_back(environment_under(context.config, {name, context.partition}, context.environment));
        } catch (const Error&) {
            continue;  // auto would not choose it here.
        }
    }
    return environments;
}

}  // namespace

ProfileVariables::ProfileVariables(const std::string& script, const doctor::JobContext& context, Whereabouts where)
    : context_(context), where_(where), used_(variables_named_in(with_included_scripts(script))) {
    const Config& config = context.config;
    known_.insert(context.node_variables.begin(), context.node_variables.end());
    if (where != Whereabouts::any_node)
        known_[gpu_arch_variable] = gpu_arch_of_node(rule_for(config, context.partition), context.environment);
    for (const char* name : {gpu_arch_variable, profile_variable, chosen_by_variable, config_variable}) doubt(name);
    for (const char* name : toolkit_variables) doubt(name);
    // What is read on one node must hold for the job's others too.
    for (const char* name : {"SLURMD_NODENAME", "HOSTNAME", "SLURM_NODEID", "SLURM_PROCID"}) {
        if (where == Whereabouts::any_node && context.environment.contains(name)) doubt(name);
    }
    for (const char* name : {"CUDAARCHS", "TORCH_CUDA_ARCH_LIST"}) {
        if (!context.environment.contains(name)) doubt(name);
    }
    for (const PartitionRule* rule : written_rules(config)) {
        for (const EnvRule& setting : rule->env) doubt(setting.name);
    }
    std::map<std::string, Modules> by_init;
    for (const Profile* profile : written_profiles(config)) {
        for (const EnvRule& setting : profile->env) doubt(setting.name);
        if (!profile->modules) continue;
        const Modules& modules = profile->modules->init ? *profile->modules : config.modules;
        by_init.emplace(modules.init ? modules.init->path : "", modules);
    }
    for (const auto& entry : by_init) doubt_modules(entry.second);
    for (const std::string& name : by_init.empty() ? Strings() : used_) {
        const Value now = lookup(context.environment, name);
        if (contains(unknown_, name) || (now && !names_cpu(*now))) continue;
        doubt(name);
        if (contains(unknown_, name)) guessed_.push_back(name);
    }
}

/// A search path stays as it is, since what the script adds to it is laid over each profile.
void ProfileVariables::doubt(const std::string& name) {
    if (!is_search_path(name) && !known_.contains(name)) push_unique(unknown_, name);
}

void ProfileVariables::doubt_modules(const Modules& modules) try {
    const Environment& job = context_.environment;
    for (const std::string& name : variables_by_node(login_for(modules, job), used_, job)) doubt(name);
} catch (const Error&) {
    return;  // Without a module system, no such profile can be applied.
}

bool ProfileVariables::try_profiles() {
    const bool is_here = where_ == Whereabouts::this_machine;
    // What is seen here of the others says nothing about another node.
    const Strings open = is_here ? unknown_ : guessed_;
    if (!has_any(open, [&](const std::string& name) { return contains(used_, name); })) return false;
    const std::vector<Environment> tried = under_each_profile(context_);
    if (tried.empty()) return false;
    for (const std::string& name : open) {
        const Value value = lookup(is_here ? tried.front() : context_.environment, name);
        if (name.starts_with("GPUENV_") && !contains(guessed_, name)) continue;
        if (has_any(tried, [&](const Environment& one) { return lookup(one, name) != value; })) continue;
        std::erase(unknown_, name);
        known_[name] = value;
    }
    return true;
}

}  // namespace gpuenv
