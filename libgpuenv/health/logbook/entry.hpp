#pragma once

#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

// How one run of the checks changes the logbook. Nothing here reads or writes anything.

/// Notes which GPUs the node has, and then what was found on them. The report must have its time.
void enter_run(const CheckResults& results, const Plan& plan, Logbook& logbook);

/// Whose result it is, once the run has been entered. A GPU that is lost has no UUID, so it is recognized as the one
/// that no longer answers. If several are lost, the result is each one's. If that is in doubt, it is the node's.
Strings owners_of(const Result& result, const CheckResults& results, const Logbook& logbook);

/// Notes that the run's failures have drained the node.
void enter_drain(const std::string& reason, const CheckResults& results, Logbook& logbook);

}  // namespace gpuenv::health
