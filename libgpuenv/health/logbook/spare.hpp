#pragma once

#include "health/logbook/logbook.hpp"

// A third copy of the logbook, under /run, which lasts until the next boot. It stands in while `gate.state_dir` hangs
// or takes nothing, and when the other two are lost. Only root has one. Nothing here touches `state_dir` itself.

namespace gpuenv::health {

bool may_keep_spare();

/// Nothing if there is none.
Value read_spare(const Path& state_dir);

/// Other gates wait while this is open. It is closed if one has kept the lock for seconds, as when it hangs.
Descriptor lock_spare(const Path& state_dir);

/// False if it cannot be written. The old one then stays, and loses to any later logbook.
bool write_spare(const Path& state_dir, const std::string& text);
void discard_spare(const Path& state_dir);

/// Changes only the spare, starting from `known` if that is later. Returns the result, even if it cannot be written.
Logbook update_spare(const Path& state_dir, const Logbook& known, const std::function<void(Logbook&)>& change);

/// Adds what a spare has collected that began without the logbook.
void add_partial(const Logbook& partial, Logbook& logbook);

}  // namespace gpuenv::health
