#pragma once

#include "health/check_run.hpp"

namespace gpuenv::health {

/// Notes the latest status of each check. A GPU that was replaced, or a MIG slice that is gone, leaves the metrics.
void enter_statuses(const CheckResults& results, Logbook& logbook);

/// For node_exporter's text file collector.
std::string metrics_text(const Logbook& logbook, const History& history);

}  // namespace gpuenv::health
