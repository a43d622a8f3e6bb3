#include "profile/modules/node_tree.hpp"

#include "env/moved_list.hpp"
#include "env/users_code.hpp"
#include "profile/modules/modules.hpp"
#include "profile/modules/twin_trees.hpp"

namespace gpuenv {
namespace {

using Twins = std::vector<TwinTrees>;

/// `entry` as this node would have it, if that is among `own`.
std::string own_spelling(const std::string& entry, const Twins& twins, const Strings& own) {
    for (const TwinTrees& pair : twins) {
        if (entry == pair.other) return pair.own;
        const std::size_t at = entry.starts_with(pair.start) ? pair.start.size() : 0;
        const std::size_t place = entry.find(pair.other_part, at);
        if (place == std::string::npos) continue;
        std::string moved = std::string(entry).replace(place, pair.other_part.size(), pair.own_part);
        if (contains(own, moved)) return moved;
    }
    return entry;
}

/// Modulefiles and init scripts often find the tree through one of the site's variables.
Environment with_own_directories(const Twins& twins, const SiteLogin& login, Environment job) {
    for (auto& [name, value] : job) {
        const bool is_path = name == "MODULEPATH";
        if (!is_path && (!login.environment.contains(name) || is_module_bookkeeping(name))) continue;
        const Strings own = is_path ? Strings() : entries_of(login.environment, name);
        Strings entries = split(value, ':');
        for (std::string& entry : entries) entry = own_spelling(entry, twins, own);
        value = join(entries, ":");
    }
    return job;
}

/// The loaded modules that come from the other tree, and that this node's has too.
Strings modules_to_move(const Twins& twins, const Environment& job) {
    const Strings loaded = loaded_modules(job);
    const Strings files = entries_of(job, "_LMFILES_");
    Strings modules;
    for (std::size_t at = 0; at < std::min(loaded.size(), files.size()); ++at) {
        const auto is_here_too = [&](const TwinTrees& pair) {
            const std::string root = pair.start + pair.other_part;
            return files[at].starts_with(root) && is_file(pair.start + pair.own_part + files[at].substr(root.size()));
        };
        if (has_any(twins, is_here_too)) modules.push_back(loaded[at]);
    }
    return modules;
}

/// `job`, changed as `there` differs from `here`. What the user has set over a module's values stays.
Environment carried_over(Environment job, const Environment& there, const Environment& here) {
    const auto is_modules_note = [](const std::string& name) {
        return name != "MODULEPATH" && is_identifier(name) && is_module_bookkeeping(name);
    };
    for (const auto& [name, value] : difference(there, here)) {
        if (is_search_path(name) && !is_modules_note(name)) {
            assign(job, name, moved_list(lookup(job, name), entries_of(there, name), entries_of(value)));
        } else if (lookup(job, name) == lookup(there, name)) {
            assign(job, name, value);
        }
    }
    for (const auto& [name, value] : difference(job, here)) {
        if (is_modules_note(name)) assign(job, name, value);
    }
    return job;
}

}  // namespace

Strings tree_identity(const SiteLogin& login) {
    Strings directories;
    for (const std::string& directory : login.module_path) directories.push_back(resolved(directory));
    return directories;
}

Environment on_node_tree(const SiteLogin& login, const Strings& staying, Shell& shell, const Environment& job) {
    return job.contains("SLURMD_NODENAME") ? on_tree_of(login, staying, shell, job) : job;
}

Environment on_tree_of(const SiteLogin& login, const Strings& staying, Shell& shell, const Environment& job) {
    Strings inherited = entries_of(job, "MODULEPATH");
    if (except(login.module_path, inherited).empty()) return job;
    std::erase_if(inherited, [&](auto& entry) { return !contains(login.module_path, entry) && is_users(entry, job); });
    const Twins twins = find_twins(inherited, login.module_path, words_of_site(login, job));
    Environment moved = with_own_directories(twins, login, job);
    const Strings modules = except(modules_to_move(twins, job), staying);
    if (modules.empty()) return moved;

    // Loading them from both trees shows which differences are the tree's.
    const Path init = running_module_init(job, login.scripts.back());
    const auto bare = try_modules({.init = init, .unload = modules}, shell, job);
    if (!bare) return moved;
    const ModuleRequest again{.init = init, .load = modules};
    const auto there = try_modules(again, shell, bare->environment);
    const auto here = try_modules(again, shell, with_own_directories(twins, login, bare->environment));
    if (!there || !here || !except(loaded_modules(job), loaded_modules(here->environment)).empty()) return moved;
    return with_own_directories(twins, login, carried_over(job, there->environment, here->environment));
}

}  // namespace gpuenv
