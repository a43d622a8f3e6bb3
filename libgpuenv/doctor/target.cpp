#include "doctor/target.hpp"

#include "config/catalog.hpp"
#include "env/users_code.hpp"
#include "health/local_gpus.hpp"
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

}  // namespace gpuenv::doctor
