#pragma once

#include <functional>

#include "launch/activation.hpp"

namespace gpuenv {

/// What `activate` is for a named profile, this is for "auto". The caller brings it, since it needs all of doctor.
using AutoActivation = std::function<Activation(const Config&, const ProfileRequest&, const Environment&)>;

/// The change that moves a shell's environment to the named profile, to a project's file, to "auto" or to "none". It
/// reads the config only if it has to.
Activation switch_profile(ProfileRequest request, const Path& config_file, const Environment& now,
                          const AutoActivation& activate_auto);

}  // namespace gpuenv
