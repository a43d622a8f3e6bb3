#pragma once

#include "env/environment.hpp"

namespace gpuenv {

// For what gpuenv keeps in a job's variables. It can hold any byte, and has to survive tools that mishandle spaces,
// commas, quotes and newlines in the environment.

std::string percent_encode(std::string_view text);
/// Nothing if it is damaged.
Value percent_decode(std::string_view text);

}  // namespace gpuenv
