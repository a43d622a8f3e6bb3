#pragma once

#include "env/active_profile.hpp"

namespace gpuenv {

/// The changes that lead from `before` to `after`.
Changes changes_between(const Environment& before, const Environment& after);

/// Takes changes back. What the job changed since then stays: a variable that it set keeps the job's value, and a
/// list that it edited loses only the entries that they added.
Environment undo(const Changes& changes, Environment environment);

/// `changes` without those to variables that the script has set, even if to the same value.
Changes not_set_by_script(const ActiveProfile& active, Changes changes);

/// Takes a whole profile back, and GPUENV_UNDO goes too.
Environment undo(const ActiveProfile& active, Environment environment);

}  // namespace gpuenv
