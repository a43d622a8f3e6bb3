#pragma once

#include "base/text.hpp"

namespace gpuenv {

/// The candidate that takes the fewest typing corrections to reach.
std::optional<std::string> nearest(std::string_view word, const Strings& candidates);

/// Whether `word` is so close to `candidate` that it must be a typing mistake for it.
bool is_nearly(std::string_view word, std::string_view candidate);

}  // namespace gpuenv
