#pragma once

#include "base/files.hpp"
#include "base/time.hpp"
#include "env/environment.hpp"

// Locking and reading the files in `gate.state_dir`.

namespace gpuenv::health {

/// A file in the state directory that only its owner can open, so that no user can hold a lock on it.
Descriptor open_lock_file(const Path& state_dir, const std::string& name);

/// `operation` is LOCK_SH or LOCK_EX. False if another process still holds the lock after `timeout`.
bool lock_within(const Descriptor& file, int operation, Seconds timeout = {});

/// Opens the file and locks it exclusively. The descriptor is closed if either fails, and `errno` says why.
Descriptor take_lock(const Path& state_dir, const std::string& name, Seconds timeout);

/// A lock that stands for `path` without touching it. A process that is stuck there keeps the lock, so later ones wait
/// where they can still be killed, and do not pile up. Nothing after `timeout`. Only root's processes take turns.
std::optional<Descriptor> take_turn_at(const Path& path, Seconds timeout);

/// Nothing if it is missing or this user may not read it. Empty if reading it fails.
Value read_state_file(const Path& file);

/// Renames a damaged file, so that a new one does not destroy what may be rescued from it. Throws if it cannot.
void set_aside(const Path& damaged);
std::vector<Path> files_set_aside(const Path& state_dir);

}  // namespace gpuenv::health
