#pragma once

#include <functional>

#include "record/step_memory.hpp"

namespace gpuenv {

/// Brings the job's record up to date with what a step has left on this node. It runs as the job's user, outside the
/// job, and may hang on the home. `wait_for_end` gives a step that is about to end a moment to do so, which saves a
/// second write. Returns whether the step's end has been seen to.
bool write_for_step(StepMemory& memory, const std::function<void()>& wait_for_end);

}  // namespace gpuenv
