#pragma once

#include "profile/modules/site_login.hpp"
#include "profile/scripts/shell.hpp"

namespace gpuenv {

/// It is the same on two nodes if they have the same module tree.
Strings tree_identity(const SiteLogin& login);

/// `job` with this node's module tree in the place of the one that it has inherited, and with the site's variables that
/// name the tree. Its modules are loaded again from here, except `staying` and those that this tree lacks. Outside a
/// job's tasks nothing is inherited, so nothing changes.
Environment on_node_tree(const SiteLogin& login, const Strings& staying, Shell& shell, const Environment& job);
/// The same outside a job, for the node that `login` is that of.
Environment on_tree_of(const SiteLogin& login, const Strings& staying, Shell& shell, const Environment& job);

}  // namespace gpuenv
