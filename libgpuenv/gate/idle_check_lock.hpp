#pragma once

#include "health/lock_file.hpp"

namespace gpuenv::gate {

// A check of an idle node takes all of every GPU, and Slurm may start a job there meanwhile. Two lock files make the
// check give way: it holds "idle" while it runs, and a prolog holds "wanted" while it waits for that.

/// Held by a check that no job asked for.
class IdleCheckLock {
public:
    IdleCheckLock(const Path& state_dir, const std::string& node);

    /// False if another such check is running, or if there is nowhere to keep the locks.
    explicit operator bool() const { return held_; }
    [[nodiscard]] bool job_is_waiting() const;

private:
    Descriptor idle_;
    Descriptor wanted_;
    bool held_;
};

/// Returns once no check of the idle node is running, or after `timeout`.
void interrupt_idle_check(const Path& state_dir, const std::string& node, Seconds timeout);

}  // namespace gpuenv::gate
