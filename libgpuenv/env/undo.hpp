#pragma once

#include "env/undo_record.hpp"

namespace gpuenv {

/// The changes that lead from `before` to `after`.
Changes changes_between(const Environment& before, const Environment& after);

/// Takes changes back. What the job changed since then stays: a variable that it set keeps the job's value, and a
/// list that it edited loses only the entries that they added.
Environment undo(const Changes& changes, Environment environment);

/// The same for a whole profile, and its record goes too.
Environment undo(const UndoRecord& record, Environment environment);

}  // namespace gpuenv
