// A job's script can still meet the login node's module tree, after its profile has put the node's own in its place.
#pragma once

#include "env/active_profile.hpp"

namespace gpuenv {

/// After `module ARGUMENTS`. `module reset` goes back to the tree that the module system was started with.
void keep_node_tree(const Strings& arguments, const ActiveProfile& active, Environment& environment);

/// Before `module ARGUMENTS` under a default. A module that only the inherited tree has must load as it does without a
/// profile, so that tree comes back, behind the node's.
void offer_inherited_tree(const Strings& arguments, const ActiveProfile& active, Environment& environment);

}  // namespace gpuenv
