#pragma once

#include "base/json.hpp"
#include "doctor/finding.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// `doctor --run`: imports each framework in a child, and runs a tiny operation on each GPU that it sees. Returns what
/// each child reported, and adds a finding for each that failed.
Json run_frameworks(const Inspection& inspection, std::vector<Finding>& findings);

}  // namespace gpuenv::doctor
