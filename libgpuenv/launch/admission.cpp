#include "launch/admission.hpp"

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "launch/frozen_project.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {

namespace {

Strings default_partition(const SlurmSite& slurm) {
    for (const std::string& name : words(slurm.ask({"sinfo", "--noheader", "--all", "--format=%P"}).value_or(""))) {
        if (name.ends_with('*')) return {name.substr(0, name.size() - 1)};
    }
    return {};
}

}  // namespace

Admission admit_profile(const std::string& given, const Strings& partitions, const Environment& environment) {
    const SlurmSite slurm(environment);
    const auto plugin = find_plugin_line(slurm, default_config_file);
    Config config;
    std::string name;
    try {
        // A configless login node has no plugstack.conf that could name another config.
        if (plugin || slurm.conf().empty()) config = load_config(plugin ? plugin->config : default_config_file);
        const TakenName taken = take_name(given, Reader::new_job, {}, [&] { return config; });
        name = taken.name;
        config = with_frozen_project(config, name, patched({}, taken.patch));
    } catch (const Error&) {
        return {};
    }
    if (!config.names.contains(lowercase(name)) || config.partitions.empty()) return {};

    Admission admission;
    for (const std::string& partition : partitions.empty() ? default_partition(slurm) : partitions) {
        try {
            select_profile(config, name, partition);
            admission.allowing.push_back(partition);
        } catch (const Error& error) {
            admission.refusals.emplace_back(error.what());
        }
    }
    return admission;
}

}  // namespace gpuenv
