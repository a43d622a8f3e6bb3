// What a profile comes to on this machine, and on each kind of node in its own module tree.
#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv {

struct ShownProfile {
    Json json;  ///< As `gpuenv show --json` prints it.
    Exit status;
};

/// `name` may be a project's file, and `partition` may be empty. It runs only the site's scripts.
ShownProfile show_profile(const Config& site, const std::string& name, std::string partition,
                          const Environment& environment);

}  // namespace gpuenv
