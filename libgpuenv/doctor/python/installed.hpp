#pragma once

#include "doctor/python/frameworks.hpp"

namespace gpuenv::doctor {

/// `program` may also be a wrapper, a script or a native program. Nothing is run.
PythonInstall read_python_install(const Path& program, const Environment& environment);

/// The files of one Python, which are the same under any profile.
struct Installed {
    Installed(const Path& program, const Environment& environment);

    PythonInstall python;
    Packages packages;
    std::vector<Framework> frameworks;

    /// The first that uses CUDA, or null.
    [[nodiscard]] const Framework* main_framework() const;
    /// The entry of site-packages that holds a file.
    [[nodiscard]] Path package_of(const Path& file) const;
    /// Whether it is part of a framework, or of NVIDIA's wheels.
    [[nodiscard]] bool belongs_to_framework(const Path& file) const;
};

}  // namespace gpuenv::doctor
