#pragma once

#include "command.hpp"
#include "profile/activation.hpp"

namespace gpuenv::cli {

/// Like `activate`, but the name may also be "auto".
Activation activate_any(const Config& config, Request request, const Environment& job);

/// The change that moves this process's environment to the named profile, or to none. Prints the notices.
/// It reads the config only if it has to.
Patch switch_to(const Request& request, const Invocation& invocation);

}  // namespace gpuenv::cli
