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
    Path base_program{};  ///< The Python that a venv was made from, or else the same.
    Path prefix;
    PythonKind kind = PythonKind::system;
    Path
        project{};  ///< The directory with the uv.lock or the pixi.lock that this environment follows, if there is one.
    bool is_native = false;                     ///< `program` is no Python, and is checked by itself.
    bool is_unknown = false;                    ///< `program` is a script or a wrapper, and its Python is not known.
    std::string release;                        ///< "3.11"
    std::vector<PackageDirectory> directories;  ///< In the order in which Python searches them.

    /// The directory that `import name` would take the package from.
    [[nodiscard]] std::optional<Path> directory_with(const std::string& package) const;
};

/// Follows links only as far as the first place that is a Python's own. Nothing for a wrapper, such as pyenv's.
std::optional<Path> python_in_prefix(Path program);

/// It reads files, and runs nothing.
PythonInstall python_install_at(const Path& program, const Environment& environment);

}  // namespace gpuenv
