#pragma once

#include <functional>

#include "base/time.hpp"
#include "health/check_call.hpp"
#include "health/report.hpp"

namespace gpuenv::gate {

struct GateOutcome {
    health::Report report;
    bool drain = false;
    Strings notices;
};

/// How the gate keeps whoever holds its deadline informed. By default, nobody does.
struct WorkerMessages {
    /// The limit for the whole gate, from its start.
    std::function<void(Seconds)> limit = [](Seconds) {};
    /// What it does next, such as "reading slurm.conf", and the longest that this may take.
    std::function<void(const std::string&, Seconds)> stage = [](const std::string&, Seconds) {};
    /// The outcome that stands if it gets no further.
    std::function<void(const GateOutcome&)> outcome = [](const GateOutcome&) {};
};

/// For a stage that only reads or writes a few files.
inline constexpr Seconds file_stage_timeout{4};

/// The gate's work, for a job with GPUs or for the whole node. It reads the admin's config, Slurm's files and Slurm's
/// variables. It can hang in a file system, so `run_gate` runs it in a process of its own.
void check_and_act(const health::CheckRequest& request, const WorkerMessages& messages);

}  // namespace gpuenv::gate
