// The module trees of the site's other types of CPU, as far as this machine can see them.
#pragma once

#include <utility>

#include "config/config.hpp"
#include "profile/modules/site_login.hpp"

namespace gpuenv {

struct OtherTree {
    std::string name;      ///< The part of its path that differs, such as "zen3".
    std::string own_name;  ///< That of this machine's, such as "skylake".
    TextMap directories;   ///< For each of this machine's, the one in its place.
    TextMap opened{};      ///< The same for those that the automatic modules add.
    TextMap variables{};   ///< The values there of the site's variables that name the tree.
};

/// What a login on this machine gets from the module system that `modules` uses. Throws if there is none.
SiteLogin login_for(const Modules& modules, const Environment& environment);

/// Those that lie beside the tree of `login`, and that a launch would take for its twins.
std::vector<OtherTree> find_other_trees(const SiteLogin& login, const Environment& environment);

/// `environment` with that tree on MODULEPATH, and in the site's variables that name the tree.
Environment with_tree(const OtherTree& tree, Environment environment);

/// The site's init script chooses this machine's tree each time it runs. While this lives, `load_modules` puts another
/// in its place before it loads anything.
class AsIfInTree {
public:
    explicit AsIfInTree(const OtherTree& tree) : outer_(std::exchange(current_, &tree)) {}
    AsIfInTree(const AsIfInTree&) = delete;
    AsIfInTree& operator=(const AsIfInTree&) = delete;
    ~AsIfInTree() { current_ = outer_; }

    static const OtherTree* current() { return current_; }

private:
    static inline thread_local const OtherTree* current_ = nullptr;
    const OtherTree* outer_;
};

}  // namespace gpuenv
