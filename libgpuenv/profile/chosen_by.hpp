#pragma once

#include "env/environment.hpp"

namespace gpuenv {

/// How a job came to have its profile.
enum class ChosenBy { name, partition_default, automatic };

std::string text_of(ChosenBy how);
/// By name, if the environment does not say.
ChosenBy chosen_by(const Environment& environment);
bool is_under_default(const Environment& environment);

}  // namespace gpuenv
