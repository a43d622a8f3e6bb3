#pragma once

#include "doctor/survey.hpp"

namespace gpuenv::doctor {

// The commands that several diagnoses suggest.

/// Stops a variable from bringing this library. Empty if no variable does.
std::string command_to_drop(const Library& library, const Environment& environment);

/// Installs the package that owns a file again.
std::string command_to_reinstall(const Path& file, const Survey& survey);

/// Builds a package from its source, against the framework that is installed.
std::string command_to_build(const std::string& package, const Survey& survey);
/// The name of the wheel that owns `file` or, if none does, of the module that is imported.
std::string package_name(const Path& file, const Import& import, const Survey& survey);

/// Installs a build of the framework that suits the target.
std::string command_for_fitting_build(const Framework& framework, const Survey& survey);

}  // namespace gpuenv::doctor
