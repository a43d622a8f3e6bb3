#include "doctor/target.hpp"

#include "config/catalog.hpp"
#include "elf/library_version.hpp"
#include "env/search_paths.hpp"
#include "env/users_code.hpp"
#include "health/plan.hpp"

namespace gpuenv::doctor {

GpuTarget partition_target(const Config& config, const std::string& partition) {
    const PartitionRule* rule = rule_for(config, partition);
    return rule == nullptr ? GpuTarget() : GpuTarget{rule->archs, rule->driver, ""};
}

GpuTarget local_target(const Config& config, const std::string& partition, const Environment& environment) {
    // The question is for the node's own driver, and not for a copy of its library that the user has.
    Environment plain = without_start_up_code(environment);
    assign(plain, "LD_LIBRARY_PATH", without_users_entries("LD_LIBRARY_PATH", environment));
    GpuTarget target;
    std::set<int> archs;
    for (const health::Gpu& gpu : health::local_gpus(health::settings_for(config, partition, {}), plain)) {
        if (gpu.arch > 0 && archs.insert(gpu.arch).second) target.archs.push_back({gpu.arch, ""});
        target.driver = parse_version(gpu.driver);
        target.gpu_name = gpu.name;
    }
    return target.archs.empty() ? partition_target(config, partition) : target;
}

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
