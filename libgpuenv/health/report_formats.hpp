#pragma once

#include "base/json.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

Json to_json(const Report& report);
/// Every check.
std::string to_text(const Report& report);
/// Only the problems and a summary.
std::string to_short_text(const Report& report);

/// "passed", "failed" or "unchecked"
const char* verdict_name(Exit verdict);
/// One result in a text report, with the next step if it needs one.
std::string check_line(const Result& result, const std::string& message);

}  // namespace gpuenv::health
