#include "auto/site_trees.hpp"

#include <set>

#include "env/expansion.hpp"
#include "profile/modules/modules.hpp"
#include "profile/modules/node_tree.hpp"
#include "profile/modules/twin_trees.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv {
namespace {

bool scripts_mention(const SiteLogin& login, const Strings& signs) {
    return has_any(login.scripts, [&](const std::string& script) {
        return has_any(split(read_if_possible(script), '\n'), [&](const std::string& line) {
            return !trimmed(line).starts_with('#') && has_any(signs, [&](auto& sign) { return mentions(line, sign); });
        });
    });
}

/// A site may name its init script only in its profiles.
Modules modules_of_site(const Config& site) {
    for (const auto& [key, profile] : site.profiles) {
        if (!site.modules.init && profile.modules && profile.modules->init) return *profile.modules;
    }
    return site.modules;
}

}  // namespace

std::string tree_named_by(const Strings& features, const Strings& trees) {
    Strings named = trees;
    std::erase_if(named, [&](const std::string& tree) {
        return !has_any(features, [&](auto& one) { return equal_ignoring_case(one, Path(tree).filename().native()); });
    });
    return named.size() == 1 ? named.front() : "";
}

std::string mounted_from(const Path& directory, std::string_view mountinfo) {
    std::string origin;
    std::size_t deepest = 0;
    for (const std::string& line : split(mountinfo, '\n')) {
        // The folder that is mounted and the place, and after a dash the type and the source.
        const Strings fields = words(line);
        const auto dash = std::ranges::find(fields, "-");
        if (fields.size() < 5 || fields.end() - dash < 3 || fields[4].size() < deepest ||
            !is_within(directory, fields[4]))
            continue;
        deepest = fields[4].size();
        // A server's name says nothing about what it serves.
        origin = dash[2].substr(dash[2].rfind(':') + 1) + fields[3];
    }
    return origin;
}

bool has_module_profiles(const Config& site) {
    const auto has_modules = [](const auto& entry) { return entry.second.modules.has_value(); };
    return has_any(site.profiles, has_modules) || has_any(written_rules(site), [&](const PartitionRule* rule) {
               return has_any(rule->profiles, has_modules);
           });
}

SiteTrees::SiteTrees(const Config& site, const Environment& environment, const std::optional<Modules>& modules)
    : site_(site), environment_(environment) {
    const ReadOnly read_only(site);
    const Modules own = modules ? *modules : modules_of_site(site);
    const bool has_init = own.init && !own.init->path.empty();
    try {
        init_ = has_init ? Path(expand(own.init->path, environment, own.origin)) : find_module_init(environment);
    } catch (const Error& error) {
        login_.failure = error.what();
        return;
    }
    login_ = site_login(init_, environment);
    others_ = find_other_trees(login_, environment);
}

Strings SiteTrees::others() const {
    Strings names;
    for (const OtherTree& tree : others_) names.push_back(tree.name);
    return names;
}

const OtherTree* SiteTrees::other(const std::string& tree) const {
    return find_first(others_, [&](const OtherTree& one) { return one.name == tree; });
}

bool SiteTrees::knows(const std::string& tree) const {
    return has_any(others_, [&](const OtherTree& one) { return one.name == tree || one.own_name == tree; });
}

std::map<std::string, Strings> SiteTrees::sort_nodes(const Strings& nodes, const std::vector<NodeGroup>& groups) const {
    if (others_.empty() || nodes.empty()) return {{"", nodes}};
    Strings names = others();
    for (const OtherTree& tree : others_) push_unique(names, tree.own_name);
    std::set<std::string> left(nodes.begin(), nodes.end());
    std::map<std::string, Strings> sorted;
    for (const NodeGroup& group : groups) {
        const std::string tree = tree_named_by(group.features, names);
        for (const std::string& name : group.names) {
            if (left.erase(name) > 0) sorted[tree].push_back(name);
        }
    }
    for (const std::string& name : left) sorted[""].push_back(name);
    return sorted;
}

Environment SiteTrees::in_tree(const std::string& tree, Environment environment) const {
    const OtherTree* found = other(tree);
    if (found == nullptr) return environment;
    environment = with_tree(*found, std::move(environment));
    Strings entries;
    for (const std::string& entry : entries_of(environment, "MODULEPATH")) push_unique(entries, entry);
    for (const std::string& own : login_.tree) push_unique(entries, lookup(found->directories, own).value_or(own));
    assign(environment, "MODULEPATH", list_of(entries));
    return environment;
}

bool SiteTrees::has_chosen_modules(const Environment& environment) const {
    return !except(loaded_modules(environment), loaded_modules(login_.environment)).empty();
}

Environment SiteTrees::with_modules_from(const std::string& tree, const Environment& environment) const {
    const OtherTree* found = other(tree);
    // Loading them again takes three shells, and the automatic ones are no job's GPU software.
    if (found == nullptr || !has_chosen_modules(environment)) return in_tree(tree, environment);
    SiteLogin there = login_;
    there.environment = with_tree(*found, login_.environment);
    there.module_path = entries_of(with_tree(*found, {{"MODULEPATH", join(login_.module_path, ":")}}), "MODULEPATH");
    const ReadOnly read_only(site_);
    Shell shell(default_module_timeout);
    return in_tree(tree, on_tree_of(there, {}, shell, environment));
}

Environment SiteTrees::on_this_node(const Environment& job) const {
    const ReadOnly read_only(site_);
    Shell shell(default_module_timeout);
    return on_node_tree(login_, {}, shell, job);
}

TextMap SiteTrees::variables_in(const std::string& tree) const {
    if (const OtherTree* found = other(tree)) return found->variables;
    TextMap own = knows(tree) ? others_.front().variables : TextMap();
    for (auto& [name, value] : own) value = text_of(login_.environment, name);
    return own;
}

Environment SiteTrees::applied_in(const std::string& tree, const Environment& environment,
                                  const std::function<Environment(const Environment&)>& apply) const {
    const OtherTree* found = other(tree);
    if (found == nullptr) return apply(environment);
    const AsIfInTree there(*found);
    const Environment after = apply(in_tree(tree, environment));
    // The init script itself may load modules, and a modulefile may look at this machine's CPU.
    for (const std::string& file : except(entries_of(after, "_LMFILES_"), entries_of(environment, "_LMFILES_"))) {
        for (const auto& [own, twin] : found->directories) {
            if (file.starts_with(own + "/") && !is_file(twin + file.substr(own.size())))
                throw ScriptFailed(fmt::format("the module tree {} lacks {}", twin, file.substr(own.size() + 1)), "");
        }
    }
    return in_tree(tree, after);
}

std::vector<SiteTrees::Loaded> SiteTrees::load_elsewhere(const std::string& tree, const Modules& modules) const {
    const auto expanded = [&](const std::optional<Strings>& texts) {
        Strings all = texts.value_or(Strings());
        for (std::string& text : all) text = expand(text, environment_, modules.origin);
        return all;
    };
    Strings candidates = others();
    if (knows(tree)) std::erase_if(candidates, [&](const std::string& name) { return name != tree; });
    if (candidates.empty()) return {};

    ReadOnly read_only(site_);
    Shell shell(modules.timeout.value_or(default_module_timeout), rounds_for_trials);
    const auto bare = try_modules({.init = init_, .purge = true}, shell, environment_);
    if (!bare) return {};
    // Unlike the site's init script, the module system's own leaves MODULEPATH as it is.
    const ModuleRequest request{.init = running_module_init(bare->environment, init_),
                                .use = expanded(modules.use),
                                .load = expanded(modules.load)};
    read_only.admit(request.init, environment_);
    std::vector<Loaded> found;
    for (const std::string& name : candidates) {
        const Environment before = in_tree(name, bare->environment);
        if (const auto loaded = try_modules(request, shell, before))
            found.push_back({name, request.load, before, loaded->environment});
    }
    return found;
}

bool SiteTrees::may_load_on_nodes(const std::string& tree, const Modules& modules) const try {
    const ReadOnly read_only(site_);
    const auto is_missing = [&](const std::string& use) { return !is_dir(expand(use, environment_, modules.origin)); };
    return may_hide_modules() || has_any(modules.use.value_or(Strings()), is_missing) ||
           !load_elsewhere(tree, modules).empty() || !read_only.left_out().empty();
} catch (const Error&) {
    return true;  // Such as a variable that only a job has.
}

bool SiteTrees::may_hide_modules() const {
    if (!login_.failure.empty() || scripts_mention(login_, {"nvidia", "lspci"})) return true;
    if (!others_.empty()) return false;
    // Each machine may see only its own.
    const std::string mounts = read_if_possible("/proc/self/mountinfo");
    const auto is_for_cpu = [&](const std::string& path) {
        return names_cpu(path) || names_cpu(resolved(path)) || names_cpu(mounted_from(resolved(path), mounts));
    };
    return has_any(login_.module_path, is_for_cpu) ||
           scripts_mention(login_, {"hostname", "HOSTNAME", "SLURMD_NODENAME", "uname -m", "uname -n", "cpuinfo",
                                    "lscpu", "archspec", "march=native", "os-release"});
}

}  // namespace gpuenv
