#pragma once

// The parts of the logbook that the history or a node's report has too.

#include "base/stored.hpp"
#include "health/logbook/logbook.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(Moment, ("since_boot"), boot, since_boot)
GPUENV_STORED_TYPE(ExcusedXids, (), boot, after_position, until)
GPUENV_STORED_TYPE(JobFault, ("job"), job, time, text, kept_job_off)
GPUENV_STORED_TYPE(StandingResult, ("check", "status"), check, status, text, scope)
GPUENV_STORED_TYPE(Trend, (), days, values)

}  // namespace gpuenv::health
