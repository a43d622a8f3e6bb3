#pragma once

#include <optional>

#include "launch/activation.hpp"

namespace gpuenv {

/// The change for a job that has the profile already, which leaves what its script has done. Nothing if the request is
/// for another profile, or for a repair that is needed. An empty name asks for whichever the job has.
///
/// It reads no config, so a running job outlives any edit of it. `config_file` only tells whose name is meant.
std::optional<Activation> keep_profile(const ProfileRequest& request, const Path& config_file, const Environment& job);

}  // namespace gpuenv
