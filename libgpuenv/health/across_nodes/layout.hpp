#pragma once

#include "base/time.hpp"
#include "env/environment.hpp"

namespace gpuenv::health {

struct TaskId {
    int node = 0;  ///< Its place in the step's list of nodes.
    int task = 0;  ///< Its number on that node.

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the generated "<=> 0" for a null pointer.
    auto operator<=>(const TaskId&) const = default;
};

inline constexpr int ports_per_step = 5;

/// The tasks of a Slurm step that check GPUs. Each of them works out the same from its own environment.
struct StepLayout {
    std::string name;  ///< "JOB.STEP"
    Strings nodes;
    std::vector<int> tasks;  ///< How many of them each node has.
    TaskId own;
    int first_port = 0;

    /// How many of the first nodes may lead.
    [[nodiscard]] int possible_leaders() const { return std::min(3, static_cast<int>(nodes.size())); }
    [[nodiscard]] bool has(TaskId id) const {
        return id.node >= 0 && id.node < std::ssize(tasks) && id.task >= 0 && id.task < tasks.at(id.node);
    }
};

/// How long the tasks wait for each other. Only a task that is silent uses it up: one that ends is noticed at once.
struct StepLimits {
    Seconds arrival;  ///< For a task to start.
    Seconds work;     ///< For a node's own checks, or for one round of all-reduces.
};

/// Nothing unless this task is one of those, in a step of several nodes. Throws if GPUENV_PORT is not a port.
std::optional<StepLayout> read_step_layout(const Environment& environment);

/// Whether another task of this step checks this node's GPUs. Several at once would fight for their memory.
bool is_spare_task(const Environment& environment);

}  // namespace gpuenv::health
