#pragma once

#include "config/config.hpp"

namespace gpuenv {

/// Fills `config.names`, and checks that each alias, `extends`, `default` and `allow` leads to one profile. A profile
/// or a rule with a name that does not is broken.
void link_references(Config& config);

}  // namespace gpuenv
