#pragma once

#include "fleet/fleet.hpp"

namespace gpuenv::fleet {

/// One HTML page, which has no script and loads nothing.
std::string to_page(const Fleet& fleet);

}  // namespace gpuenv::fleet
