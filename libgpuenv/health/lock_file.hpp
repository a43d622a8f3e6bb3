#pragma once

#include "base/files.hpp"
#include "base/time.hpp"

namespace gpuenv::health {

/// A file in the state directory that only its owner can open, so that no user can hold a lock on it.
Descriptor open_lock_file(const Path& state_dir, const std::string& name);

/// `operation` is LOCK_SH or LOCK_EX. False if another process still holds the lock after `timeout`.
bool lock_within(const Descriptor& file, int operation, Seconds timeout = {});

/// Opens the file and locks it exclusively. The descriptor is closed if either fails, and `errno` says why.
Descriptor take_lock(const Path& state_dir, const std::string& name, Seconds timeout);

}  // namespace gpuenv::health
