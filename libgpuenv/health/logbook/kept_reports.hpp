#pragma once

#include "base/json.hpp"
#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

/// Where the reports and kernel lines of a GPU, or of `whole_node`, are kept.
Path evidence_directory(const Path& state_dir, const std::string& owner);

/// Keeps the report for each owner that has a warning or a failure in it, without the results of other GPUs.
void keep_reports(const CheckResults& results, const Logbook& logbook, const Path& state_dir);

/// The oldest first. A damaged one is named in `notices`.
std::vector<Json> read_kept_reports(const Path& directory, Strings& notices);

}  // namespace gpuenv::health
