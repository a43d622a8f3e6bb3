#include "profile/modules/inherited_tree.hpp"

#include "config/config.hpp"
#include "profile/modules/node_tree.hpp"

namespace gpuenv {
namespace {

/// The directories that the profile has taken off MODULEPATH.
Strings inherited_tree(const ActiveProfile& active) {
    const auto change = active.changes.find("MODULEPATH");
    return change == active.changes.end() ? Strings()
                                          : except(entries_of(change->second.before), entries_of(change->second.after));
}

bool has_module(const Strings& directories, const std::string& name) {
    return has_any(directories, [&](const Path& directory) {
        return is_present(directory / name) || is_file(directory / (name + ".lua"));
    });
}

}  // namespace

void keep_node_tree(const Strings& arguments, const ActiveProfile& active, Environment& environment) {
    const Strings now = entries_of(environment, "MODULEPATH");
    if (!contains(arguments, "reset") || except(now, inherited_tree(active)) == now) return;
    Shell shell(default_module_timeout);
    environment =
        on_node_tree(site_login(active.module_init, environment, active.login_settings), {}, shell, environment);
}

void offer_inherited_tree(const Strings& arguments, const ActiveProfile& active, Environment& environment) {
    Strings directories = entries_of(environment, "MODULEPATH");
    const Strings inherited = except(inherited_tree(active), directories);
    const auto is_only_there = [&](const std::string& name) {
        return !name.empty() && has_module(inherited, name) && !has_module(directories, name);
    };
    if (!has_any(arguments, is_only_there)) return;
    directories.insert(directories.end(), inherited.begin(), inherited.end());
    assign(environment, "MODULEPATH", list_of(directories));
}

}  // namespace gpuenv
