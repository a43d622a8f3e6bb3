// A version of a GPU package that another one's metadata rules out. No symbol need be missing for that to fail.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"
#include "elf/library_version.hpp"

namespace gpuenv::doctor {
namespace {

bool is_framework_part(const std::string& name) {
    return contains(Strings{"torch", "triton", "jax", "jaxlib", "tensorflow"}, name) || name.starts_with("jax-cuda");
}

bool is_gpu_package(const std::string& name, const Inspection& inspection) {
    return is_framework_part(name) || has_any(inspection.imports, [&](const Import& import) {
               const Distribution* owner = import.uses_gpu || import.framework != nullptr
                                               ? inspection.installed.packages.owner_of(import.root)
                                               : nullptr;
               return owner != nullptr && owner->name == name;
           });
}

/// The cuDNN that a package would load, if that is not one of the wheels.
LibraryRef other_cudnn(const Distribution& user, const Inspection& inspection) {
    for (const Import& import : inspection.imports) {
        LibraryRef used = import.framework != nullptr && user.name.starts_with(import.framework->name)
                              ? import.library("libcudnn.so")
                              : nullptr;
        if (used && inspection.installed.packages.owner_of(used->shown()) == nullptr) return used;
    }
    return nullptr;
}

/// NVIDIA's libraries may always be newer within their major release, whatever the pin says.
void check_nvidia_floor(const Distribution& user, const PackageRequirement& wanted, const Inspection& inspection,
                        Findings& findings) {
    const bool is_cudnn = wanted.name.starts_with("nvidia-cudnn-cu");
    const LibraryRef other = is_cudnn ? other_cudnn(user, inspection) : nullptr;
    const Distribution* wheel = inspection.installed.packages.named(wanted.name);
    const std::string has = other ? version_in_name(other->path) : (wheel == nullptr ? "" : wheel->version);
    const auto version = leading_version(has);
    const auto floor = wanted.floor();
    if (!version || !floor || Version{version->major, version->minor} >= Version{floor->major, floor->minor}) return;
    const std::string drop = other ? command_to_drop(*other, inspection.environment) : "";
    // The frameworks compare cuDNN's version with the one that they were built for, and refuse an older one.
    findings.add({Cause::Kind::package_build, wanted.name},
                 {"unmet-requirement", is_cudnn && is_framework_part(user.name) ? Severity::error : Severity::warning,
                  fmt::format("{} {} needs {}, according to its metadata, but would load {}{}", user.name, user.version,
                              wanted.text(), has, other ? " from " + other->shown() : ""),
                  drop.empty() ? Installer(inspection.installed).install({wanted.text()}) : drop});
}

void check_package(const Distribution& user, const PackageRequirement& wanted, const Inspection& inspection,
                   Findings& findings) {
    const Distribution* found = inspection.installed.packages.named(wanted.name);
    const auto version = found == nullptr ? std::nullopt : leading_version(found->version);
    if (!version || wanted.allows(*version)) return;
    // Pure Python often works outside its stated limits, and compiled code does not.
    if (!is_gpu_package(user.name, inspection) && !(wanted.name == "torch" && user.name.starts_with("torch"))) return;
    const auto floor = wanted.floor();
    const bool differs_in_patch_only = floor && floor->release() == version->release() && wanted.name == "torch";
    findings.add(
        {Cause::Kind::package_build, user.name},
        {"unmet-requirement", differs_in_patch_only ? Severity::note : Severity::warning,
         fmt::format("{} {} needs {}, according to its metadata, but {} is installed", user.name, user.version,
                     wanted.text(), found->version),
         wanted.name == "torch" && !user.has_own_origin() ? command_for_matching_torch(user, found->version, inspection)
                                                          : Installer(inspection.installed).install({wanted.text()})});
}

}  // namespace

void unmet_requirement(const Inspection& inspection, Findings& findings) {
    // A wrong version is the usual cause of a missing library or symbol, which has been named more exactly.
    if (findings.has_error()) return;
    const Packages& packages = inspection.installed.packages;
    for (const auto& [name, requirements] : packages.requirements) {
        for (const PackageRequirement& wanted : requirements) {
            const bool is_nvidias = wanted.name.starts_with("nvidia-");
            // The extras of other packages are mostly for tests and documentation.
            if (is_nvidias && (!wanted.is_of_extra || is_framework_part(name))) {
                check_nvidia_floor(*packages.named(name), wanted, inspection, findings);
            } else if (!is_nvidias && !wanted.is_of_extra &&
                       (is_framework_part(wanted.name) || wanted.name == "numpy")) {
                check_package(*packages.named(name), wanted, inspection, findings);
            }
        }
    }
}

}  // namespace gpuenv::doctor
