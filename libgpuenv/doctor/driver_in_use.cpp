#include "doctor/driver_in_use.hpp"

#include "elf/library_version.hpp"
#include "env/search_paths.hpp"

namespace gpuenv::doctor {

std::optional<Library> find_libcuda(const Inspection& inspection) {
    return inspection.search.find("libcuda.so.1", inspection.search.program()).library;
}

/// One in a system directory belongs to this machine's own driver, which need not be the target's.
std::optional<ExtraDriver> find_extra_driver(const Inspection& inspection) {
    const auto library = find_libcuda(inspection);
    if (!library || is_system_library_directory(resolved(library->path).parent_path())) return std::nullopt;
    const auto version = parse_version(version_in_name(library->path));
    if (!version || version->major <= 100) return std::nullopt;
    return ExtraDriver{*library, *version, why_compat_is_incompatible(*version, inspection.target)};
}

std::optional<Version> effective_driver(const Inspection& inspection) {
    const auto extra = find_extra_driver(inspection);
    return extra && inspection.target.driver && extra->incompatibility.empty() ? extra->version
                                                                               : inspection.target.driver;
}

}  // namespace gpuenv::doctor
