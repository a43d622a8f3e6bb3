#include "doctor/fixes.hpp"

#include <fmt/format.h>

#include "env/list_variables.hpp"
#include "gpu/package_builds.hpp"

namespace gpuenv::doctor {

std::string command_to_drop(const Library& library, const Environment& environment) {
    if (library.route == Route::preload) return "remove " + shell_word(library.via) + " from LD_PRELOAD";
    if (library.route != Route::library_path) return "";
    Strings entries = entries_of(environment, "LD_LIBRARY_PATH");
    std::erase(entries, library.via);
    return entries.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(entries, ":"));
}

std::string command_to_reinstall(const Path& file, const Inspection& inspection) {
    const PythonInstall& python = inspection.installed.python;
    if (const Distribution* owner = inspection.installed.packages.owner_of(file)) {
        return fmt::format("{} install --force-reinstall --no-deps {}", python.pip(), shell_word(owner->pinned()));
    }
    return fmt::format("reinstall the package that contains {}", shell_word(file.native()));
}

std::string command_to_build(const std::string& package, const Inspection& inspection) {
    return fmt::format("{0} install --force-reinstall --no-deps --no-build-isolation --no-binary {1} {1}",
                       inspection.installed.python.pip(), shell_word(package));
}

std::string package_name(const Path& file, const Import& import, const Inspection& inspection) {
    const Distribution* owner = inspection.installed.packages.owner_of(file);
    return owner == nullptr ? import.title.substr(0, import.title.find('.')) : owner->name;
}

std::string command_for_fitting_build(const Framework& framework, const Inspection& inspection) {
    const PythonInstall& python = inspection.installed.python;

    const Distribution* own = inspection.installed.packages.find(framework.name);
    if (python.kind == PythonKind::conda &&
        (own == nullptr || read_if_possible(own->record.parent_path() / "INSTALLER").starts_with("conda"))) {
        const CondaBuild build = conda_build_for(framework.name, inspection.target);
        return fmt::format("CONDA_OVERRIDE_CUDA={} conda install -p {} {}", build.cuda_override,
                           shell_word(python.prefix.native()), shell_quote(build.package));
    }
    return fmt::format("{} install {}{}", python.pip(), framework.uses_cuda ? "" : "--force-reinstall ",
                       pip_arguments_for(framework.name, inspection.target));
}

}  // namespace gpuenv::doctor
