#include "doctor/driver_in_use.hpp"

#include <fmt/format.h>

#include "elf/library_version.hpp"
#include "env/search_paths.hpp"

namespace gpuenv::doctor {
namespace {

/// After NVIDIA's table of which compatibility packages run on which driver branches.
std::string objection_to(const Version& copy, const Target& target) {
    if (!target.driver || copy == *target.driver) return "";
    if (copy.major <= target.driver->major)
        return fmt::format("is not of a newer branch than the driver, {}", target.driver->major);
    const int oldest = copy.major >= 580 ? 535 : (copy.major >= 525 ? 450 : 418);
    if (target.driver->major < oldest)
        return fmt::format("needs at least driver {}, not {}", oldest, target.driver->major);
    if (mentions(target.gpu_name, "GeForce") || mentions(target.gpu_name, "TITAN"))
        return "does not work on a " + target.gpu_name;
    return "";
}

}  // namespace

std::optional<Library> find_libcuda(const Survey& survey) {
    return survey.search.find("libcuda.so.1", survey.search.program()).library;
}

/// One in a system folder belongs to this machine's own driver, which need not be the target's.
std::optional<ExtraDriver> find_extra_driver(const Survey& survey) {
    const auto library = find_libcuda(survey);
    if (!library || is_system_library_folder(resolved(library->path).parent_path())) return std::nullopt;
    const auto version = parse_version(version_in_name(library->path));
    if (!version || version->major <= 100) return std::nullopt;
    return ExtraDriver{*library, *version, objection_to(*version, survey.target)};
}

std::optional<Version> effective_driver(const Survey& survey) {
    const auto extra = find_extra_driver(survey);
    return extra && survey.target.driver && extra->objection.empty() ? extra->version : survey.target.driver;
}

}  // namespace gpuenv::doctor
