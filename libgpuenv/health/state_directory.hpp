#pragma once

#include "base/files.hpp"
#include "base/time.hpp"
#include "health/history.hpp"

namespace gpuenv::health {

/// A file in the state directory that only its owner can open, so that no user can hold a lock on it.
Descriptor open_lock_file(const Path& state_dir, const std::string& name);

/// `operation` is LOCK_SH or LOCK_EX. False if another process still holds the lock after `timeout`.
bool lock_within(const Descriptor& file, int operation, Seconds timeout = {});

/// Opens the file and locks it exclusively. The descriptor is closed if either fails, and `errno` says why.
Descriptor take_lock(const Path& state_dir, const std::string& name, Seconds timeout);

/// `gate.state_dir`, as it was when the checks began.
struct StateDirectory {
    Path path;
    bool answers = false;  ///< If its file system hangs, nothing may touch it again.
    bool is_writable = false;
    History history{};
};

/// Returns within a few seconds.
StateDirectory open_state_directory(const Path& path, Strings& notices);

}  // namespace gpuenv::health
