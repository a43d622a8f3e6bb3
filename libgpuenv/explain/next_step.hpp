#pragma once

#include "explain/evidence.hpp"

namespace gpuenv::explain {

/// What to do about a sign, with the file, module, port or time that the log gives. Otherwise its problem's fix.
std::string next_step(const Sign& sign, const std::optional<Forecast>& forecast);

}  // namespace gpuenv::explain
