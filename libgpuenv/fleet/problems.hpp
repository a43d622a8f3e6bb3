#pragma once

#include "fleet/fleet.hpp"

namespace gpuenv::fleet {

/// Fills in the models, and each node's verdict and problems. It reads and writes nothing.
void find_problems(UnixTime silence, Fleet& fleet);

/// "40 s", "5 min", "3 h" or "12 days"
std::string duration_text(UnixTime seconds);

}  // namespace gpuenv::fleet
