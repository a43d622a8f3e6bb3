#pragma once

#include <string>

#include "base/time.hpp"
#include "env/environment.hpp"
#include "env/notice.hpp"

namespace gpuenv {

/// What a script did to the shell that ran it.
struct ShellEffects {
    Patch patch;         ///< The variables and the functions.
    Notices notices;     ///< What it printed, and what no environment can hold, such as an alias.
    std::string output;  ///< What it printed, whole.
};

/// Runs the site's shell scripts to learn what they do to the environment. All the scripts share one deadline.
class Shell {
public:
    explicit Shell(Seconds timeout) : timeout_(timeout), time_left_(timeout) {}

    /// What `script` does when bash runs it in `environment`. The script is a constant: data reaches it as the
    /// array `gpuenv_arguments`. If it exits early this throws, and the message starts with `action`.
    [[nodiscard]] ShellEffects effects_of(std::string_view script, const Strings& arguments, Environment environment,
                                          const std::string& action);

private:
    Seconds timeout_;
    Seconds time_left_;
};

}  // namespace gpuenv
