#pragma once

#include "health/history.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// One prolog sees only its job's GPUs, so the latest status of each check is kept with the history.
void remember_statuses(const Report& report, History& history);

/// Takes a GPU that was replaced, or a MIG slice that is gone, out of the metrics. `uuids` are all that the node has.
void forget_statuses_of_other_gpus(const Strings& uuids, History& history);

/// Writes the history as it now stands, with the logbook's verdict and faults, for node_exporter's text file collector.
/// Throws if it cannot.
void write_metrics(const Path& state_dir, const Path& file, bool is_drained);

}  // namespace gpuenv::health
