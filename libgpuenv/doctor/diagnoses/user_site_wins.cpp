// A package in ~/.local or on PYTHONPATH that is imported instead of the environment's own.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"

namespace gpuenv::doctor {

void user_site_wins(const Inspection& inspection, Findings& findings) {
    using Owner = PackageDirectory::Owner;
    const PythonInstall& python = inspection.installed.python;
    if (python.kind == PythonKind::system) return;  // There, ~/.local is where a user's packages belong.
    for (auto ahead = python.directories.begin();
         ahead != python.directories.end() && ahead->owner != Owner::environment; ++ahead) {
        Strings hidden;
        for (const Path& package : matching_entries(ahead->path, "[!_]*")) {
            const auto also_holds = [&](const PackageDirectory& directory) {
                return directory.owner == Owner::environment &&
                       is_file(directory.path / package.filename() / "__init__.py");
            };
            if (is_file(package / "__init__.py") && std::any_of(ahead, python.directories.end(), also_holds))
                hidden.push_back(package.filename());
        }
        const bool is_user_site = ahead->owner == Owner::user;
        for (const Framework& framework : inspection.installed.frameworks) {
            if (is_user_site && framework.packages == ahead->path && !contains(hidden, framework.name))
                hidden.push_back(framework.name);
        }
        if (hidden.empty()) continue;
        findings.add(
            {Cause::Kind::file, ahead->path},
            {"user-site-wins", Severity::warning,
             fmt::format("{} is imported from {}{}, and not from the environment {}", excerpt(join(hidden, ", "), 200),
                         ahead->path.native(), is_user_site ? "" : ", which is on PYTHONPATH", python.prefix.native()),
             is_user_site ? "export PYTHONNOUSERSITE=1"
                          : command_to_drop("PYTHONPATH", ahead->path, inspection.environment)});
    }
}

}  // namespace gpuenv::doctor
