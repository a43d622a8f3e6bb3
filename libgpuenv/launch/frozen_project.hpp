#pragma once

#include <functional>

#include "config/config_reader.hpp"
#include "env/environment.hpp"

namespace gpuenv {

// A project's file is read once, by the command that it is given to. Its settings then travel with the job, so no node
// reads the file, and a later edit reaches no job. They may hold secrets, so they go only where their profile goes.

struct FrozenProject {
    ConfigText content;
    bool is_submitted = false;  ///< It went through srun, sbatch or salloc, and did not only come to a shell.
};

std::optional<FrozenProject> frozen_project(const Environment& environment);

enum class Reader { command, step, new_job };

/// A name as it was given, made ready for use in any directory and on any node.
struct TakenName {
    std::string name;
    Patch patch{};        ///< Freezes the file, if the name is a project's.
    Value description{};  ///< That of a file that has just been read. It is not frozen.
};

/// Inside a job that was submitted with a file, that file is not read again. `site` is called only for a name that
/// looks like a file's.
TakenName take_name(const std::string& given, Reader reader, const Environment& environment,
                    const std::function<Config()>& site);

/// `site`, with the frozen profile if `name` is that one's.
Config with_frozen_project(Config site, const Value& name, const Environment& environment);

/// The change that takes a project's settings out of `environment`, unless the active profile is that project's.
Patch drop_other_project(const Environment& environment);

/// Tells one version of the settings from another. Empty unless `name` is the frozen profile's.
std::string project_fingerprint(const std::string& name, const Environment& environment);

}  // namespace gpuenv
