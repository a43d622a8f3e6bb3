#pragma once

#include <string>
#include <vector>

#include "env/active_profile.hpp"

namespace gpuenv {

struct Drift {
    std::string subject;  ///< A program, a module or a variable.
    std::string message;
};

/// Where a job has lost part of its profile, as after `module purge`, `conda activate` or a login shell. What the job
/// has merely added is no drift.
std::vector<Drift> find_drift(const ActiveProfile& applied, const Environment& job);

/// The same for a person, with a conflict of toolchains that the drift has caused.
std::vector<Drift> explain_drift(const ActiveProfile& active, const Environment& environment);

}  // namespace gpuenv
