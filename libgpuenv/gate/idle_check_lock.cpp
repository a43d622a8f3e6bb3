#include "gate/node_checker.hpp"

#include <sys/file.h>

namespace gpuenv::gate {
namespace {

Descriptor idle_lock(const Path& state_dir, const std::string& node) {
    return health::open_lock_file(state_dir, node + ".idle.lock");
}

Descriptor wanted_lock(const Path& state_dir, const std::string& node) {
    return health::open_lock_file(state_dir, node + ".wanted.lock");
}

}  // namespace

IdleCheckLock::IdleCheckLock(const Path& state_dir, const std::string& node)
    : idle_(idle_lock(state_dir, node)),
      wanted_(wanted_lock(state_dir, node)),
      held_(wanted_ && health::lock_within(idle_, LOCK_EX)) {}

bool IdleCheckLock::job_is_waiting() const {
    const bool free = health::lock_within(wanted_, LOCK_EX);
    flock(wanted_.get(), LOCK_UN);
    return !free;
}

void interrupt_idle_check(const Path& state_dir, const std::string& node, Seconds timeout) {
    const Descriptor wanted = wanted_lock(state_dir, node);
    health::lock_within(wanted, LOCK_SH, timeout);
    health::lock_within(idle_lock(state_dir, node), LOCK_SH, timeout);
}

}  // namespace gpuenv::gate
