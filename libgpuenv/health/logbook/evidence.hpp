#pragma once

#include "base/json.hpp"
#include "config/config.hpp"
#include "env/environment.hpp"
#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

/// What a vendor asks for, from this node's logbook. It runs nothing on a GPU. `gpu` is empty for all of them, or else
/// a number, a serial number or the start of a UUID. Throws if there is no logbook.
Json gather_evidence(const Config& config, const std::string& gpu, const Environment& environment);

std::string evidence_text(const Json& evidence);

/// Where the reports and kernel lines of a GPU, or of `whole_node`, are kept.
Path evidence_directory(const Path& state_dir, const std::string& owner);

/// Keeps the report for each owner that has a warning or a failure in it, without the results of other GPUs.
void keep_reports(const CheckResults& results, const Logbook& logbook, const Path& state_dir);

/// The oldest first. A damaged one is named in `notices`.
std::vector<Json> read_kept_reports(const Path& directory, Strings& notices);

}  // namespace gpuenv::health
