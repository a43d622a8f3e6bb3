#include "profile/modules/other_trees.hpp"

#include <sys/stat.h>

#include "profile/modules/modules.hpp"
#include "profile/modules/twin_trees.hpp"

namespace gpuenv {
namespace {

/// Root runs the modulefiles, and a user may be able to make a directory such as /home/milan/modules.
bool has_sites_owner(const Path& directory, const Path& start, const Path& own) {
    struct stat site{};
    if (stat(own.c_str(), &site) != 0) return false;
    for (Path part = directory; part != start; part = part.parent_path()) {
        struct stat status{};
        if (lstat(part.c_str(), &status) != 0 || (status.st_uid != 0 && status.st_uid != site.st_uid)) return false;
    }
    return true;
}

/// The directories whose paths differ from `own` in a part that names the kind of node.
Strings directories_beside(const Path& own, const SiteLogin& login) {
    Strings found;
    for (Path part = own; part.has_relative_path(); part = part.parent_path()) {
        const std::string name = part.filename();
        if (!names_cpu(name) && !has_any(login.environment, [&](const auto& entry) { return entry.second == name; }))
            continue;
        // As in amd/zen3 and intel/skylake.
        const bool has_vendor = contains(Strings{"amd", "intel"}, part.parent_path().filename().native());
        const Path start = has_vendor ? part.parent_path().parent_path() : part.parent_path();
        for (const Path& parent : has_vendor ? matching_entries(start, "*") : std::vector{start}) {
            for (const Path& entry : matching_entries(parent, "*")) {
                const std::string other = entry.native() + own.native().substr(part.native().size());
                if (is_dir(other) && !same_file(other, own) && has_sites_owner(other, start, own))
                    found.push_back(other);
            }
        }
    }
    return found;
}

/// `text` with `tree` for this machine's, wherever that is a whole part of it.
std::string spelled_for(const OtherTree& tree, std::string text) {
    const auto is_break = [&](std::size_t at) {
        return at >= text.size() || contains(std::string_view("/-:"), text[at]);
    };
    for (std::size_t at = 0; (at = text.find(tree.own_name, at)) != std::string::npos; ++at) {
        if ((at > 0 && !is_break(at - 1)) || !is_break(at + tree.own_name.size())) continue;
        text.replace(at, tree.own_name.size(), tree.name);
        at += tree.name.size();
    }
    return text;
}

void add_rest_of_login(OtherTree& tree, const SiteLogin& login) {
    for (const std::string& own : except(login.module_path, login.tree)) {
        const std::string other = spelled_for(tree, own);
        if (contains(directories_beside(own, login), other)) tree.opened[own] = other;
    }
    for (const auto& [name, value] : login.environment) {
        if (!is_identifier(name) || is_search_path(name) || name.starts_with("GPUENV_") ||
            (is_module_bookkeeping(name) && name != "MODULEPATH_ROOT"))
            continue;
        const std::string there = spelled_for(tree, value);
        if (there != value && (is_present(there) || !is_present(value))) tree.variables[name] = there;
    }
}

}  // namespace

SiteLogin login_for(const Modules& modules, const Environment& environment) {
    const bool has_init = modules.init && !modules.init->path.empty();
    return site_login(has_init ? Path(modules.init->path) : find_module_init(environment), environment);
}

std::vector<OtherTree> find_other_trees(const SiteLogin& login, const Environment& environment) {
    const Strings site_words = words_of_site(login, environment);
    std::vector<OtherTree> trees;
    Strings seen;
    for (const std::string& directory : login.tree) {
        // Some sites have one path on all nodes, which is a link to the node's own tree.
        const std::string own = names_cpu(directory) ? tidy(directory) : resolved(directory);
        for (const std::string& other : directories_beside(own, login)) {
            const auto twins = find_twins({other}, {own}, site_words);
            if (twins.empty() || contains(seen, resolved(other).native())) continue;
            seen.push_back(resolved(other));
            const TwinTrees& pair = twins.front();
            OtherTree* tree = find_first(trees, [&](const OtherTree& one) { return one.name == pair.other_part; });
            if (tree == nullptr) tree = &trees.emplace_back(OtherTree{pair.other_part, pair.own_part, {}});
            tree->directories[directory] = other;
        }
    }
    for (OtherTree& tree : trees) add_rest_of_login(tree, login);
    return trees;
}

Environment with_tree(const OtherTree& tree, Environment environment) {
    for (const auto& [name, value] : tree.variables) environment[name] = value;
    Strings entries = entries_of(environment, "MODULEPATH");
    for (std::string& entry : entries)
        entry = lookup(tree.directories, entry).value_or(lookup(tree.opened, entry).value_or(entry));
    assign(environment, "MODULEPATH", list_of(entries));
    return environment;
}

}  // namespace gpuenv
