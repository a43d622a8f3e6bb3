#pragma once

#include "env/environment.hpp"

namespace gpuenv {

// With --export-file, sbatch empties its own environment after the plugin has set gpuenv's variables there, and a
// plugin cannot see that option. So sbatch always sends copies in Slurm's job control environment, which no option
// filters. The batch script's task puts them back in their places.

/// The copies, for an sbatch that has just applied `patch` and so has `environment`. An empty one unsets its variable.
/// Throws if one is too long.
Environment copies_to_send(const Patch& patch, const Environment& environment);

/// The change that turns the copies in a batch script's environment back into the variables.
Patch restore_copies(const Environment& job);

}  // namespace gpuenv
