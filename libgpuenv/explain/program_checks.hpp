#pragma once

#include "explain/confirm.hpp"

namespace gpuenv::explain {

/// Adds what the job's record has observed: a library that a program did not get, two copies of one, or GPUs that no
/// program used. A missing library becomes the cause where the log has none. Returns whether it has.
bool check_with_programs(Verdict& verdict, const JobRecord& job, Confirmation& confirmation);

}  // namespace gpuenv::explain
