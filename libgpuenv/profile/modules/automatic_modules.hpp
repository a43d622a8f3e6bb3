#pragma once

#include "profile/modules/modules.hpp"

namespace gpuenv {

/// What the site's own set-up of modules gives every login, with no file of the user's. The modules that are loaded in
/// it are *automatic*: nobody chose them. `inits` are the module system's init scripts. Empty if that cannot be found.
Environment site_login_environment(const Strings& inits, const Environment& job);

}  // namespace gpuenv
