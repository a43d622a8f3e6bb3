#pragma once

// The parts of the logbook that a node's report repeats.

#include "base/stored.hpp"
#include "health/logbook/logbook.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(StandingResult, ("check", "status"), check, status, text, scope)
GPUENV_STORED_TYPE(Trend, (), days, values)

}  // namespace gpuenv::health
