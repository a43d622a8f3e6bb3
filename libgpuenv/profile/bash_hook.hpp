#pragma once

#include "env/active_profile.hpp"

namespace gpuenv {

// In a job's bash, `module` is wrapped so that gpuenv hears of each change. Module systems define that function anew
// in every bash, through BASH_ENV, so BASH_ENV first leads to gpuenv-hook.bash, which wraps it again.
//
// None of this is in `ActiveProfile`, because a job's bash may have done the wrapping.

/// Does nothing if the job has no use for the hook, or has it already.
void add_bash_hook(const ActiveProfile& active, Environment& environment);
void remove_bash_hook(Environment& environment);

/// Every shell but bash drops exported functions. This gives the profile's back to what such a shell starts.
void restore_functions(const ActiveProfile& active, Environment& environment);
/// Keeps those that a `module` command has just removed from coming back that way.
void forget_removed_functions(ActiveProfile& active, const Environment& environment);

}  // namespace gpuenv
