#include "doctor/fixes.hpp"

#include <fmt/format.h>

#include "env/list_variables.hpp"
#include "gpu/package_builds.hpp"

namespace gpuenv::doctor {

namespace {

/// NVIDIA's libraries, and the parts of frameworks that have a CUDA release in their names.
Strings wheels_of_one_cuda(const Packages& packages) {
    std::set<std::string> names;
    for (const auto& [file, claims] : packages.claims) {
        for (const Claim& claim : claims) {
            const std::string& name = claim.owner.name;
            const bool is_nvidias = name.starts_with("nvidia-") && contains(file, "nvidia");
            if (is_nvidias || name.starts_with("jax-cuda") || name.starts_with("cupy-cuda")) names.insert(name);
        }
    }
    return {names.begin(), names.end()};
}

}  // namespace

std::string command_to_drop(const Library& library, const Environment& environment) {
    if (library.route == Route::preload) return "remove " + shell_word(library.via) + " from LD_PRELOAD";
    if (library.route != Route::library_path) return "";
    Strings entries = entries_of(environment, "LD_LIBRARY_PATH");
    std::erase(entries, library.via);
    return entries.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(entries, ":"));
}

std::string command_to_reinstall(const Path& file, const Inspection& inspection) {
    const Installer installer(inspection.installed);
    if (const auto package = conda_owner_of(file, inspection.installed.python)) return installer.reinstall(*package);
    if (const Distribution* owner = inspection.installed.packages.owner_of(file)) return installer.reinstall(*owner);
    if (inspection.is_cached_extension(file)) return command_to_build(file, inspection);
    return fmt::format("reinstall the package that contains {}", shell_word(file.native()));
}

std::string command_to_build(const Path& file, const Inspection& inspection) {
    if (inspection.is_cached_extension(file))
        return fmt::format("rm -r {}  # torch then builds it again", shell_word(file.parent_path().native()));
    const Installer installer(inspection.installed);
    if (const auto package = conda_owner_of(file, inspection.installed.python))
        return installer.install_with_conda(package->name + "!=" + package->version);
    // A name alone could be that of a stranger's package on PyPI.
    const Distribution* owner = inspection.installed.packages.owner_of(file);
    return owner == nullptr ? "rebuild " + shell_word(file.native()) : installer.build(*owner);
}

std::string package_name(const Path& file, const Import& import, const Inspection& inspection) {
    const Distribution* owner = inspection.installed.packages.owner_of(file);
    return owner == nullptr ? import.title.substr(0, import.title.find('.')) : owner->name;
}

std::string command_for_fitting_build(const Framework& framework, const Inspection& inspection) {
    const Installed& installed = inspection.installed;
    const PackageBuild* build = build_for(framework.name, inspection.target);
    const auto version = leading_version(framework.version);
    const bool has_same_cuda = build != nullptr && framework.cuda && framework.cuda->major == build->cuda.major;
    if (build == nullptr || (has_same_cuda && version && parse_requirement(build->requirement)->allows(*version))) {
        return fmt::format("no {}build of {} on PyPI runs on {}; use another GPU, or ask the admin for a newer driver",
                           build == nullptr ? "" : "other ", framework.name, describe(inspection.target));
    }
    const Installer installer(installed);
    const Distribution* own = installed.packages.find(framework.name);
    if (installed.python.kind == PythonKind::conda &&
        (own == nullptr || read_if_possible(own->record.parent_path() / "INSTALLER").starts_with("conda"))) {
        const CondaBuild conda = conda_build_for(framework.name, inspection.target);
        return installer.install_with_conda(conda.package, conda.cuda_override);
    }
    Strings removed = framework.cuda && !has_same_cuda ? wheels_of_one_cuda(installed.packages) : Strings();
    if (!framework.uses_cuda && own != nullptr)
        removed.push_back(own->name);  // pip would take it for the one that is asked for.
    return installer.install(requirements_of(*build, inspection.target), removed);
}

}  // namespace gpuenv::doctor
