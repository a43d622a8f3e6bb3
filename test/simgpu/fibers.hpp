#pragma once

#include <functional>

namespace simgpu {

/// Runs `work` for each thread of a block whose threads wait for each other. Each has a stack of its own, and runs up
/// to its next barrier in turn. `after_each_turn` is called when all have.
void run_with_barriers(unsigned threads, const std::function<void()>& work,
                       const std::function<void()>& after_each_turn);

}  // namespace simgpu
