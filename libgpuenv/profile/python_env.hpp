#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/draft.hpp"
#include "profile/shell.hpp"

namespace gpuenv {

/// The `python` that a shell would run.
std::optional<Path> active_python(const Environment& environment);

/// The `bin` folder, as PATH spells it, of the venv or conda environment that is active.
std::optional<std::string> active_python_folder(const Environment& environment);

/// Does what `conda activate` or a venv's `activate` would, and needs neither conda nor a shell function.
void activate_python(const Path& prefix, Shell& shell, Draft& draft);

bool holds_python(const Path& folder);

}  // namespace gpuenv
