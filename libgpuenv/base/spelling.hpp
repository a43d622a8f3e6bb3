#pragma once

#include "base/text.hpp"

namespace gpuenv {

/// The candidate that takes the fewest typing corrections to reach.
std::optional<std::string> nearest(std::string_view word, const Strings& candidates);

}  // namespace gpuenv
