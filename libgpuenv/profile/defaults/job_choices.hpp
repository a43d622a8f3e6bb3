#pragma once

#include "profile/modules/module_conflicts.hpp"
#include "profile/toolchain/toolchain.hpp"
#include "profile/toolchain/toolkit.hpp"

namespace gpuenv {

/// What a job chose for itself before it was submitted. A partition's default only fills the gaps around it.
struct JobChoices {
    Path init;  ///< Of the job's module system. Empty if it has loaded no module.
    Strings modules;
    Strings automatic;  ///< The site loaded these, so they are no choice.
    Environment with_modules;
    Environment without_modules;
    Environment site;  ///< What the site gives every login, if the job has modules.

    std::optional<OwnToolchain> conda;
    std::optional<Toolkit> toolkit;    ///< From a module or from conda. One that is merely on PATH is no choice.
    std::optional<Path> gcc;           ///< From a module.
    bool names_compiler = false;       ///< In CC or CXX.
    bool names_host_compiler = false;  ///< For nvcc.
    std::optional<Path> python;        ///< Its directory. conda's base is no choice, since `conda init` activates it.

    [[nodiscard]] JobModules job_modules() const;
};

/// What decides which choices count.
struct DefaultsReach {
    Path module_init;  ///< Empty if it has no modules.
    bool purges = false;
    bool has_python = false;  ///< It leaves conda's base, and so that environment's compilers.
    Path scripts_toolkit{};   ///< Not void, though merely on PATH: the script that starts this job put it there.
};

JobChoices find_choices(const Environment& job, const DefaultsReach& reach, Shell& shell);

/// The job as it is without the modules that bring `choices.toolkit`.
Environment without_chosen_toolkit(const JobChoices& choices, Shell& shell);

/// Gives back the variables that the job had set, and that the default's modules have just changed. One that now leads
/// into `toolkit`, which is theirs, stays so.
void keep_own_variables(const JobChoices& choices, const std::optional<Toolkit>& toolkit, EnvBuilder& builder);

/// Puts the directories of the chosen modules back ahead of those that the default has added.
void keep_modules_on_top(const JobChoices& choices, EnvBuilder& builder);

/// Moves the directories of the default's `modules.use` behind the job's own, so that a name means what it meant.
void keep_module_path(const JobChoices& choices, const Strings& used, EnvBuilder& builder);

}  // namespace gpuenv
