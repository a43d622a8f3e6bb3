#pragma once

#include "config/config.hpp"

namespace gpuenv {

/// Fills `config.names`, and checks that each alias, `extends`, `default` and `allow` leads to one profile.
void link_references(Config& config, Strings& problems);

}  // namespace gpuenv
