#pragma once

// The parts of the logbook that a node's report repeats. Both are stored, so a field that is added must be optional.

#include "health/logbook/logbook.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StandingResult, check, status, text, scope)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trend, days, values)

}  // namespace gpuenv::health
