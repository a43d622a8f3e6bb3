#pragma once

#include "doctor/python/installed.hpp"

namespace gpuenv::doctor {

/// The commands that change an environment, for whichever tool owns it: pip, uv, uv with a lock file, pixi or conda.
/// Going round a lock file would last only until the next `uv run`.
class Installer {
public:
    explicit Installer(const PythonInstall& python) : python_(python) {}
    explicit Installer(const Installed& installed) : Installer(installed.python) {}

    /// `removed` goes first, so that wheels for two CUDA releases never share a directory.
    [[nodiscard]] std::string install(const Strings& requirements, const Strings& removed = {}) const;
    [[nodiscard]] std::string remove(const Strings& names) const;
    /// The same version again. With `dependencies`, also the versions of other packages that it asks for.
    [[nodiscard]] std::string reinstall(const Distribution& wheel, bool dependencies = false) const;
    /// From its own directory if it is a local package, and else from its source on PyPI.
    [[nodiscard]] std::string build(const Distribution& wheel) const;

    [[nodiscard]] std::string install_with_conda(const std::string& specification,
                                                 const std::string& cuda_override = "") const;
    [[nodiscard]] std::string reinstall(const CondaPackage& package) const;

private:
    [[nodiscard]] bool is_pixi() const { return !python_.project.empty() && python_.kind == PythonKind::conda; }
    [[nodiscard]] bool is_uv_project() const { return !python_.project.empty() && !is_pixi(); }
    /// Such as "/venv/bin/python -m pip install".
    [[nodiscard]] std::string pip(const std::string& verb) const;
    /// Such as "uv add --project DIRECTORY".
    [[nodiscard]] std::string in_project(const std::string& verb) const;

    const PythonInstall& python_;
};

}  // namespace gpuenv::doctor
