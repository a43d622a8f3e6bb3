#pragma once

#include <optional>

#include "slurm/slurm_site.hpp"

namespace gpuenv {

Path plugstack_file(const SlurmSite& slurm);

/// gpuenv's line in plugstack.conf.
struct PluginLine {
    Path plugin;  ///< As it is written there.
    Path config;
};

std::optional<PluginLine> find_plugin_line(const SlurmSite& slurm, const Path& default_config);

}  // namespace gpuenv
