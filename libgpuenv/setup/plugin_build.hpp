#pragma once

#include "base/files.hpp"

namespace gpuenv::setup {

/// What a plugin was built from.
struct PluginBuild {
    std::string slurm_release;   ///< "22.05", which Slurm compares with its own when it loads the plugin.
    std::string slurm_version;   ///< "22.05.8"
    std::string gpuenv_version;  ///< Empty if the plugin does not say.
};

/// Nothing if the file is missing or is not a Slurm plugin. The plugin is only read, and not loaded.
std::optional<PluginBuild> read_plugin_build(const Path& plugin);

}  // namespace gpuenv::setup
