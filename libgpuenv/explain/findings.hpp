#pragma once

#include "base/json.hpp"
#include "explain/confirm.hpp"

namespace gpuenv::explain {

/// The report's findings: the first cause, then the warnings, then the probable results.
Json findings_json(const Verdict& verdict, const Confirmation& confirmation, const Surroundings& surroundings);

}  // namespace gpuenv::explain
