#pragma once

#include <string>

#include "rules/environment.hpp"

namespace gpuenv {

// How a profile's name gets from where it was given to the steps and jobs that follow from there.
//
// Slurm's own way of passing an option on does not serve: nested commands cannot tell an inherited value from a typed
// one, the children of a step go back to the job's value, and `sbatch --export=NONE` loses it. So the name travels in
// this variable, which Slurm exports whatever --export says, because of its prefix. "NAME@PARTITION" holds only there.
inline constexpr const char* carrier_variable = "SLURM_GPUENV";

/// The name given by the option or, failing that, by the variable GPUENV.
Value name_given(const Value& option, const Environment& environment);

/// What srun, sbatch or salloc changes in its own environment before Slurm sends that on. `starts_job` is false for
/// a step in an existing job.
Patch hand_on(const Value& option, const Environment& environment, bool starts_job);

/// The name that a step asks for. Nothing means the partition's default.
Value name_for_step(const Value& option, const Environment& environment, const std::string& partition);

/// The profile that this job already has in this environment.
Value name_in_effect(const Environment& environment, const std::string& partition);

/// The partition that this environment's job runs in. Empty if there is none.
std::string partition_in_effect(const Environment& environment);

}  // namespace gpuenv
