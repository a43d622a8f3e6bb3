#pragma once

#include "health/plan.hpp"

namespace gpuenv::health {

/// Every check of the plan gets a result, for each GPU. The history and the metrics are brought up to date; what
/// goes wrong with those is added to `notices`.
Report run_planned_checks(const Plan& plan, Strings& notices);

}  // namespace gpuenv::health
