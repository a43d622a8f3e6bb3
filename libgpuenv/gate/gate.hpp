#pragma once

#include "health/check_request.hpp"
#include "health/report.hpp"

namespace gpuenv::gate {

struct GateOutcome {
    health::Report report;
    bool drain = false;
    Strings notices;
};

/// How the gate keeps whoever holds its deadline informed.
struct GateNews {
    /// The limit for the whole gate, from its start.
    std::function<void(Seconds)> limit;
    /// What it does next, such as "reading slurm.conf", and the longest that this may take.
    std::function<void(const std::string&, Seconds)> stage;
    /// The outcome that stands if it gets no further.
    std::function<void(const GateOutcome&)> outcome;
};

/// The gate's work, for a job with GPUs or for the whole node. It reads the admin's config, Slurm's files and Slurm's
/// variables. It can hang in a file system, so `run_gate` runs it in a process of its own.
void check_and_act(const health::CheckRequest& request, const GateNews& news);

}  // namespace gpuenv::gate
