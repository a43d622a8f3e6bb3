#pragma once

#include "gate/node_checker.hpp"

namespace gpuenv::gate {

struct ResumeOutcome {
    health::Report report;  ///< It has no results if the node was in service already.
    bool resumed = false;
    Exit status = Exit::fine;
    Strings notices;  ///< The last says what became of the node.
};

/// `gpuenv resume`: runs the deep checks on this node, and undoes the gate's drain if they pass. Throws if the drain is
/// someone else's, or if the node cannot be checked now.
ResumeOutcome resume_this_node(health::CheckRequest request);

/// `gate.auto_resume`, for a health check that has just passed. It does the same, if the node's fault allows that. The
/// checks end by `deadline`.
void resume_if_cured(NodeChecker& checker, const NodeStatus& status, std::chrono::steady_clock::time_point deadline,
                     GateOutcome& outcome);

}  // namespace gpuenv::gate
