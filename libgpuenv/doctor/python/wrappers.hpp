#pragma once

#include "doctor/finding.hpp"
#include "profile/python/python_install.hpp"

namespace gpuenv::doctor {

/// Such as python, python3.11 or pypy3, by its own name or that of the file that it links to.
bool is_named_python(const Path& program);

/// The Python that `program` is or would start. It follows links, pyenv's and asdf's shims, and a script whose one
/// command is a Python. It only reads, so it finds nothing behind any other program.
std::optional<Path> python_behind(Path program, const Environment& environment);

/// For `--run` only: where reading does not tell, a wrapper named python is started and asked. Otherwise `program`.
Path ask_wrapper(const Path& program, const Environment& environment);

/// What to tell the user about a program for which `python_behind` finds nothing.
Finding not_followed(const Path& program);

}  // namespace gpuenv::doctor
