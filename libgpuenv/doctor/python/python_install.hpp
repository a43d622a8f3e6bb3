#pragma once

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv {

/// A directory on Python's search path.
struct PackageDirectory {
    enum class Owner { environment, user, python_path };

    Path path;
    Owner owner;
};

enum class PythonKind { system, venv, uv, conda };
std::string kind_name(PythonKind kind);

/// A Python, as its files describe it.
struct PythonInstall {
    Path program;
    Path prefix;
    PythonKind kind = PythonKind::system;
    std::string release;                        ///< "3.11"
    std::vector<PackageDirectory> directories;  ///< In the order in which Python searches them.

    /// The directory that `import name` would take the package from.
    [[nodiscard]] std::optional<Path> directory_with(const std::string& package) const;
    /// The start of a command that changes this environment, such as "/venv/bin/python -m pip".
    [[nodiscard]] std::string pip() const;
};

/// Nothing from the environment is imported.
PythonInstall read_python_install(const Path& program, const Environment& environment);

}  // namespace gpuenv
