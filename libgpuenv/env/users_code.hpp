#pragma once

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv {

// The ways in which an environment makes one of the system's programs run code of the user's.

/// Whether it is in the user's home directory, or belongs to the user. A relative path counts too.
bool is_users(const Path& path, const Environment& environment);

/// Without the variables that bring code into a program as it starts, such as LD_PRELOAD and BASH_ENV.
Environment without_start_up_code(Environment environment);

/// A list with colons, without the user's entries.
Value without_users_entries(const char* variable, const Environment& environment);

}  // namespace gpuenv
