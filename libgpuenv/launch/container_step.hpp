#pragma once

#include "launch/step_launch.hpp"

namespace gpuenv {

/// What pyxis is to get in place of `job`, which has its whole profile. enroot's hook finds the offer there.
Environment before_container(const Environment& job);

/// For a step that pyxis has taken into its container already. It gets the profile's plain settings, and no libraries.
StepActivation activate_inside_container(const StepLaunch& launch);

}  // namespace gpuenv
