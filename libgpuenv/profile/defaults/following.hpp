#pragma once

#include "env/active_profile.hpp"

namespace gpuenv {

// What keeps a profile true after the script has run `module`, or has changed PATH.

/// Notes what `follow_script` goes by. `environment` has the whole profile.
void prepare_to_follow(ActiveProfile& active, Environment& environment);

/// Tells the hooks that gpuenv has seen this PATH and this CUDA_HOME.
void note_watched(Environment& environment);

/// Points CUDA_HOME and its siblings at the toolkit that the script has chosen, or takes them away if it has unloaded
/// the profile's. What the script or its modules have set stays. A default also gives up its own toolchain for the
/// script's toolkit, its CC and CXX for the script's gcc, and its VIRTUAL_ENV for the script's Python.
void follow_script(ActiveProfile& active, Environment& environment);
/// Takes all that back.
void stop_following(ActiveProfile& active, Environment& environment);

bool has_other_toolkit(const ActiveProfile& active);
/// The modules and keys of a default that have given way so far.
Strings parts_left_out(const ActiveProfile& active);

/// What to tell the user about `module VERB`, if the job is still without modules of the profile that were among
/// `loaded_before`, and has put nothing in their place.
Value purge_notice(const ActiveProfile& active, const std::string& verb, const std::string& loaded_before,
                   const Environment& environment);

}  // namespace gpuenv
