#pragma once

#include <string>

#include "base/time.hpp"
#include "rules/environment.hpp"

namespace gpuenv {

/// Runs the site's shell scripts to learn what they do to the environment. All the scripts share one deadline.
class Shell {
public:
    explicit Shell(Seconds timeout) : timeout_(timeout) {}

    /// What `script` changes when bash runs it in `environment`. The script is a constant: data reaches it as the
    /// array `gpuenv_arguments`. If it exits early this throws, and the message starts with `action`.
    [[nodiscard]] Patch changes_from(std::string_view script, const Strings& arguments, Environment environment,
                                     const std::string& action) const;

private:
    Seconds timeout_;
    Stopwatch watch_;
};

}  // namespace gpuenv
