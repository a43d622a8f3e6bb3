#pragma once

#include "health/check_request.hpp"
#include "health/report.hpp"

namespace gpuenv::gate {

struct GateOutcome {
    health::Report report;
    bool drain = false;
    Strings notices;
};

/// For Prolog=, Epilog= and HealthCheckProgram=. It reads the admin's config, Slurm's files and Slurm's variables.
/// Trouble with the gate itself becomes a notice, and never a drain.
GateOutcome run_gate(const health::CheckRequest& request);

}  // namespace gpuenv::gate
