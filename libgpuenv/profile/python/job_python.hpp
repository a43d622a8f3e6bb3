#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/env_builder.hpp"

namespace gpuenv {

/// The Python of the project that `directory` is in. Users of uv and pixi activate nothing.
std::optional<Path> project_python(const Path& directory);

/// The Python that a job is going to use, as far as can be told before it starts.
struct JobPython {
    Path program;        ///< "none" if there is no Python.
    std::string origin;  ///< For a message, such as "the project's Python".
};

inline constexpr const char* commands_python = "the command's Python";

/// Goes by the command, then by an environment that the user has activated, then by the project of the working
/// directory, then by PATH. conda's base does not count as activated.
JobPython job_python(const Strings& command, const Environment& environment);

}  // namespace gpuenv
