#pragma once

#include "profile/scripts/read_only.hpp"

namespace gpuenv {

/// Under `ReadOnly`, keeps the user's code out of one run of a site's script. Otherwise it does nothing.
///
/// A module system finds modulefiles, settings and programs through the environment. So each path of the user's there
/// is moved below a directory that does not exist, and is moved back in the result. Lists keep their order that way.
class ScriptGuard {
public:
    /// Changes what the script gets. Throws if the script is to read a file that is not the site's.
    ScriptGuard(Strings& arguments, Environment& environment);

    /// What the script did, with the paths as the job has them.
    [[nodiscard]] Patch revealed(Patch patch);
    /// A script that failed at a hidden path may well work in a job.
    void note_failure(std::string_view errors) const;

private:
    [[nodiscard]] bool must_hide(const std::string& path) const;
    void hide_in_arguments(Strings& arguments);
    void hide_in_variables(Environment& environment);
    void forget_loaded_modules(Environment& environment);
    void note_hidden_modules(const Strings& modules) const;

    ReadOnly* read_only_;
    Environment job_;
    Strings hidden_module_directories_;
    bool has_forgotten_modules_ = false;
};

}  // namespace gpuenv
