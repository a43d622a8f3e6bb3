#pragma once

#include <functional>
#include <string>

#include "base/files.hpp"
#include "config/config.hpp"
#include "env/active_profile.hpp"

namespace gpuenv {

// How a profile's name gets from where it was given to the steps and jobs that follow from there.
//
// Slurm's own way of passing an option on does not serve: nested commands cannot tell an inherited value from a typed
// one, the children of a step go back to the job's value, and `sbatch --export=NONE` loses it. So the name travels in
// `profile_name_variable`. "NAME@PARTITION" holds only in that partition.

/// The name given by the option or, failing that, by the variable GPUENV.
Value name_given(const Value& option, const Environment& environment);

/// What srun, sbatch or salloc changes in its own environment before Slurm sends that on. `starts_job` is false for
/// a step in an existing job.
Patch pass_on_name(const Value& option, const Environment& environment, bool starts_job);

/// `name` as the variable holds it. A project's path may have an "@" of its own.
std::string carried_name(const std::string& name);

/// The name that the enclosing job or step passed on, if it holds in this partition.
Value inherited_name(const Environment& environment, const std::string& partition);

/// Whether `name` asks for the active profile, as the config in `config_file` has it.
bool names_profile_of(const ActiveProfile& active, std::string_view name, const Path& config_file);

/// Why a profile is wanted. It decides which parts of the environment count.
enum class Purpose {
    start_step,   ///< The plugin starts a step, which keeps its job's profile unless it names another.
    repair,       ///< `gpuenv env` puts back the profile that this shell has, or should have.
    preview_job,  ///< doctor looks at what a new job would get, so this job's profile does not count.
};

struct Selection {
    enum class Source {
        named,      ///< By an option, an argument or the variable GPUENV.
        active,     ///< The environment has it already.
        inherited,  ///< The job named it, and nothing has applied it here yet.
        partition_default,
    };

    Value name;  ///< A profile, "auto" or "none". Nothing if the partition has no default.
    Source source = Source::named;
    ChosenBy chosen_by = ChosenBy::name;
};

/// Which profile applies. `named` is the option or the argument. `config` is called only for the partition's default,
/// because a job that has its profile must not depend on the config.
Selection which_profile(Purpose purpose, const Value& named, const std::string& partition, const Environment& job,
                        const std::function<const Config&()>& config);

}  // namespace gpuenv
