#pragma once

#include <functional>

#include "profile/modules/modules.hpp"

namespace gpuenv {

// Only the module system knows which modules go together, so these functions find out by trial.

/// A part of `items` that `is_enough`, and from which nothing more can be taken. All of `items` must be enough.
Strings fewest_of(const Strings& items, const std::function<bool(const Strings&)>& is_enough);

/// Loads the request. If that fails, it unloads as few of `movable` as it takes. Throws if that does not help.
ModuleResult load_displacing(const ModuleRequest& request, const Strings& movable, Shell& shell,
                             const Environment& environment);

/// The modules that a job has, which a default must fit in with.
struct JobModules {
    Environment environment;
    Strings chosen;     ///< These must stay as they are.
    Strings movable{};  ///< These give way to the default.
    /// Whether to load `chosen` again after each trial. Lmod tests a module's needs only while it loads that module.
    bool tests_chosen = false;
};

/// Nothing if that fails, or harms a chosen module.
std::optional<ModuleResult> load_beside(const ModuleRequest& request, const JobModules& job, Shell& shell);

struct FittedModules {
    ModuleResult result;
    Strings left_out{};
    bool has_given_up_toolkit = false;
};

/// Loads those of a default's modules that fit. `toolkit` is the root of the one that they bring, or empty. If
/// `gives_up_toolkit`, or if that toolkit does not fit, no part of a toolchain is loaded.
FittedModules load_fitting(const ModuleRequest& request, const Path& toolkit, bool gives_up_toolkit,
                           const JobModules& job, Shell& shell);

}  // namespace gpuenv
