#pragma once

#include <functional>

#include "base/json.hpp"
#include "doctor/finding.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

struct TrialRuns {
    Json reports = Json::array();
    std::vector<Finding> findings;
};

/// Imports each GPU package in a child of its own, and computes with each framework. A library that then turns out to
/// load loses the failures that `inspection` foresaw for it.
TrialRuns run_packages(Inspection& inspection, const std::function<void(std::string_view)>& show_progress);

}  // namespace gpuenv::doctor
