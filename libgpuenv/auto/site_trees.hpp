// A kind of node is judged in its own module tree, where this machine can see that and a feature names it.
#pragma once

#include <functional>

#include "config/node_kinds.hpp"
#include "profile/modules/other_trees.hpp"

namespace gpuenv {

/// The one of `trees` that is named by a feature. Empty if none is, or several.
std::string tree_named_by(const Strings& features, const Strings& trees);

/// The path on the server or the disk that is mounted for `directory`, by the lines of /proc/self/mountinfo.
std::string mounted_from(const Path& directory, std::string_view mountinfo);

/// Whether a job can get its node's tree at all, since only a profile with modules brings it.
bool has_module_profiles(const Config& site);

/// The site's trees, by name. An empty name stands for a tree that is not known. Only the site's scripts are run.
class SiteTrees {
public:
    /// `modules` are those of the job's profile, if that is known.
    SiteTrees(const Config& site, const Environment& environment, const std::optional<Modules>& modules = {});

    /// This machine's. It has a name only if there are others.
    [[nodiscard]] std::string own() const { return others_.empty() ? "" : others_.front().own_name; }
    /// All but this machine's.
    [[nodiscard]] Strings others() const;
    /// The names of `nodes`, by their tree. `groups` have their features.
    [[nodiscard]] std::map<std::string, Strings> sort_nodes(const Strings& nodes,
                                                            const std::vector<NodeGroup>& groups) const;

    /// Whether it has any that a login does not get by itself.
    [[nodiscard]] bool has_chosen_modules(const Environment& environment) const;
    /// `environment` as a node with that tree would have it.
    [[nodiscard]] Environment in_tree(const std::string& tree, Environment environment) const;
    /// The same under a named profile, which also replaces the loaded modules by that tree's builds.
    [[nodiscard]] Environment with_modules_from(const std::string& tree, const Environment& environment) const;
    /// `job` as a named profile leaves it on this node, which may have another tree than the login node.
    [[nodiscard]] Environment on_this_node(const Environment& job) const;
    /// The site's variables that name the tree, with their values there. None if the tree is not known.
    [[nodiscard]] TextMap variables_in(const std::string& tree) const;
    /// What `apply` makes of `environment` in that tree. Throws `ScriptFailed` if that has loaded a module which the
    /// tree lacks.
    [[nodiscard]] Environment applied_in(const std::string& tree, const Environment& environment,
                                         const std::function<Environment(const Environment&)>& apply) const;

    struct Loaded {
        std::string tree;
        Strings modules;
        Environment before;
        Environment after;
    };
    /// Loads `modules` from the other trees that a node with `tree` may have. It returns those in which they load.
    [[nodiscard]] std::vector<Loaded> load_elsewhere(const std::string& tree, const Modules& modules) const;

    /// For modules that fail on this machine: whether there is a sign that they load on a node with `tree`.
    [[nodiscard]] bool may_load_on_nodes(const std::string& tree, const Modules& modules) const;
    /// Whether there is a sign that a node has modules that this machine cannot see.
    [[nodiscard]] bool may_hide_modules() const;

    [[nodiscard]] bool knows(const std::string& tree) const;

private:
    [[nodiscard]] const OtherTree* other(const std::string& tree) const;

    const Config& site_;
    Environment environment_;
    Path init_;
    SiteLogin login_;
    std::vector<OtherTree> others_;
};

}  // namespace gpuenv
