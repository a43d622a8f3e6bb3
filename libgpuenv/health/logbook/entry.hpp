#pragma once

#include "health/check_run.hpp"
#include "health/logbook/logbook.hpp"

namespace gpuenv::health {

// How one run of the checks changes the logbook. Nothing here reads or writes anything.

/// Notes which GPUs the node has, and then what was found on them. The report must have its time.
void enter_run(const CheckResults& results, const Plan& plan, Logbook& logbook);

/// Whose result it is, once the run has been entered. A GPU that is lost has no UUID, so it is recognized as the one
/// that no longer answers. If several are lost, the result is each one's. If that is in doubt, it is the node's.
Strings owners_of(const Result& result, const CheckResults& results, const Logbook& logbook);

/// Notes that the run's failures have drained the node.
void enter_drain(const std::string& reason, const CheckResults& results, Logbook& logbook);

/// One run of the checks, as one GPU or the node sees it.
struct OwnResults {
    std::vector<Result> results{};
    bool are_the_nodes = false;
    bool count_as_fault = true;    ///< The node's do not if a GPU has failed, which often fails the node's checks too.
    bool node_has_passed = false;  ///< The run had all of the node's GPUs, and its verdict is `passed`.
};

/// Whether a `gate.skip` turns the check off.
inline bool is_listed(const Strings& skipped, const Check& check) {
    return contains(skipped, check.id) || contains(skipped, check.policy.extends);
}

/// Where the node's condition keeps a result.
std::string standing_key(const Result& result);

/// Opens and closes findings, and notes a new fault. It reads and writes nothing.
void update_condition(const OwnResults& own, const CheckResults& run, const Plan& plan, Condition& condition);

}  // namespace gpuenv::health
