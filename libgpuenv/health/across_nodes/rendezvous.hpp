#pragma once

// How the tasks of a step find each other. The first node leads. If it never answers, the second does, and then the
// third, so that a missing first node is named like any other. A task and its leader both prove that they belong to
// the step.

#include "health/across_nodes/messages.hpp"
#include "health/across_nodes/proof.hpp"

namespace gpuenv::health {

/// One of the two is open. Neither is if this task found no leader, and cannot be one.
struct RendezvousEnd {
    Connection to_leader{};
    Descriptor listener{};
};

RendezvousEnd find_leader(const StepLayout& step, const StepLimits& limits, const Signer& signer,
                          const Environment& environment);

/// A task, as its leader knows it.
struct Follower {
    Connection connection;
    std::optional<TaskFacts> facts{};
};
using Followers = std::map<TaskId, Follower>;

/// Lets the step's tasks in, and returns when they have sent their facts or their time is up. The port is then closed.
/// `own_task` leads to the task in the leader's own process.
Followers gather_followers(Descriptor listener, Connection own_task, const StepLayout& step, const StepLimits& limits,
                           const Signer& signer);

}  // namespace gpuenv::health
