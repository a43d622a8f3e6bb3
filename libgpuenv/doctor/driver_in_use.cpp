#include "doctor/driver_in_use.hpp"

#include <fmt/format.h>

#include "elf/library_version.hpp"
#include "env/search_paths.hpp"

namespace gpuenv::doctor {

std::optional<Library> find_libcuda(const Survey& survey) {
    return survey.search.find("libcuda.so.1", survey.search.program()).library;
}

/// One in a system folder belongs to this machine's own driver, which need not be the target's.
std::optional<ExtraDriver> find_extra_driver(const Survey& survey) {
    const auto library = find_libcuda(survey);
    if (!library || is_system_library_folder(resolved(library->path).parent_path())) return std::nullopt;
    const auto version = parse_version(version_in_name(library->path));
    if (!version || version->major <= 100) return std::nullopt;
    return ExtraDriver{*library, *version, why_compat_is_incompatible(*version, survey.target)};
}

std::optional<Version> effective_driver(const Survey& survey) {
    const auto extra = find_extra_driver(survey);
    return extra && survey.target.driver && extra->objection.empty() ? extra->version : survey.target.driver;
}

}  // namespace gpuenv::doctor
