#pragma once

#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

/// The result of `nccl-nodes` for each node, by its place. Where NCCL is not tested, only a missing node has one.
std::map<int, Result> judge_nodes(const StepFacts& facts);

}  // namespace gpuenv::health
