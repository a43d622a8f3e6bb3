#pragma once

#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

/// One run of the checks, as one GPU or the node sees it.
struct OwnResults {
    std::vector<Result> results{};
    bool are_the_nodes = false;
    bool count_as_fault = true;    ///< The node's do not if a GPU has failed, which often fails the node's checks too.
    bool node_has_passed = false;  ///< The run had all of the node's GPUs, and its verdict is `passed`.
};

/// Where the node's condition keeps a result.
std::string standing_key(const Result& result);

/// Opens and closes findings, and notes a new fault. It reads and writes nothing.
void update_condition(const OwnResults& own, const CheckResults& run, const Plan& plan, Condition& condition);

}  // namespace gpuenv::health
