#pragma once

#include "doctor/inspection.hpp"
#include "doctor/python/installer.hpp"

namespace gpuenv::doctor {

// The commands that several diagnoses suggest.

/// Stops a variable from bringing this library. Empty if no variable does.
std::string command_to_drop(const Library& library, const Environment& environment);

/// Installs the package that owns a file again.
std::string command_to_reinstall(const Path& file, const Inspection& inspection);

/// Builds `file` again, against the framework that is installed.
std::string command_to_build(const Path& file, const Inspection& inspection);
/// The name of the wheel that owns `file` or, if none does, of the module that is imported.
std::string package_name(const Path& file, const Import& import, const Inspection& inspection);

/// Installs a build of the framework that runs on the target. Where there is none, it says so.
std::string command_for_fitting_build(const Framework& framework, const Inspection& inspection);

}  // namespace gpuenv::doctor
