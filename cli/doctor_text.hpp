#pragma once

#include "base/json.hpp"
#include "env/environment.hpp"

namespace gpuenv::cli {

/// The doctor's JSON report, for a person. It is coloured only on a terminal.
void print_doctor_report(const Json& report, const Environment& environment);

/// One line for each partition, with its gravest finding.
void print_partition_table(const Json& report);

}  // namespace gpuenv::cli
