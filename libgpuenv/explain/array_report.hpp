#pragma once

#include "explain/job_reading.hpp"

namespace gpuenv::explain {

/// The order in which to read the tasks' logs: those that did not succeed first, and each way of ending in turn, so
/// that a rare one is read even if the time runs out.
std::vector<std::size_t> reading_order(const std::vector<QuickLook>& looks);

struct ArrayReport {  // NOLINT(bugprone-exception-escape): Json only seems to throw as it is made.
    /// The task that stands for the array: the first that failed, or else the first with a cause.
    std::size_t chosen = 0;
    Json json;  ///< `job`, `states`, `causes` and `not_read`.
};

ArrayReport report_on_array(const FoundJob& array, LogFinder& finder, const NotesOfNodes& notes);

}  // namespace gpuenv::explain
