#pragma once

#include "base/json.hpp"
#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

/// The one report of a step of several nodes.
struct StepReport {
    explicit StepReport(StepFacts found);

    StepFacts facts;
    std::map<int, Result> across;  ///< Each node's `nccl-nodes`.
    Report heading{};              ///< The leader's level, name, job, time and duration, with no results.

    [[nodiscard]] Exit verdict() const;
    [[nodiscard]] Exit verdict_of(int node) const;
};

Json to_json(const StepReport& report);
/// Problems come first. Nodes that say the same share a line.
std::string to_text(const StepReport& report);
/// Without each node's own checks that found no problem.
std::string to_short_text(const StepReport& report);

}  // namespace gpuenv::health
