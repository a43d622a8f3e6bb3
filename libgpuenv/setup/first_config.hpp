#pragma once

#include "env/environment.hpp"

namespace gpuenv::setup {

/// A commented config for what this machine has. It changes no job until an admin or a user asks for a profile.
std::string first_config(const Strings& more_places, const Environment& environment);

}  // namespace gpuenv::setup
