#pragma once

#include <string>

#include "base/files.hpp"
#include "env/environment.hpp"
#include "env/undo_record.hpp"

namespace gpuenv {

// How a profile's name gets from where it was given to the steps and jobs that follow from there.
//
// Slurm's own way of passing an option on does not serve: nested commands cannot tell an inherited value from a typed
// one, the children of a step go back to the job's value, and `sbatch --export=NONE` loses it. So the name travels in
// this variable, which Slurm exports whatever --export says, because of its prefix. "NAME@PARTITION" holds only there.
inline constexpr const char* profile_name_variable = "SLURM_GPUENV";

/// How a job came to have its profile.
enum class ChosenBy { name, partition_default, automatic };

inline constexpr const char* chosen_by_variable = "GPUENV_CHOSEN_BY";
std::string text_of(ChosenBy how);
/// By name, if the environment does not say.
ChosenBy chosen_by(const Environment& environment);
bool is_under_default(const Environment& environment);

/// The name given by the option or, failing that, by the variable GPUENV.
Value name_given(const Value& option, const Environment& environment);

/// What srun, sbatch or salloc changes in its own environment before Slurm sends that on. `starts_job` is false for
/// a step in an existing job.
Patch pass_on_name(const Value& option, const Environment& environment, bool starts_job);

/// `name` as that variable holds it. A project's path may have an "@" of its own.
std::string carried_name(const std::string& name);

/// The name that the enclosing job or step passed on, if it holds in this partition.
Value inherited_name(const Environment& environment, const std::string& partition);

/// Whether `name` asks for the profile that the record is about, as the config in `config_file` has it.
bool names_profile_of(const UndoRecord& record, std::string_view name, const Path& config_file);

/// The partition of the job, or of the component of a heterogeneous job, that has this id. Slurm's variables tell it,
/// so slurmctld is never asked.
std::string partition_of(const std::string& job_id, const Environment& environment);

/// The partition that this environment's job runs in. Empty if there is none.
std::string partition_in_effect(const Environment& environment);

}  // namespace gpuenv
