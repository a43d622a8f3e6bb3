#pragma once

#include "base/files.hpp"

namespace gpuenv {

/// Where gpuenv's parts are, relative to the program or library that asks. The tree can therefore be moved, and no
/// variable can redirect it.
struct InstallTree {
    Path command, library, plugin, preload;
    Path bash_hook, container_preload_list, container_script, enroot_hook, plugin_builder, probe, prolog, trial_script;
};
const InstallTree& install_tree();

/// The link to the command that stands ahead of "apptainer" or "singularity" on PATH, in a directory of its own.
Path installed_runtime_link(std::string_view runtime);
/// Where build-plugin leaves a link to the prefix of the site's Slurm. Empty outside an install tree.
Path installed_slurm_link();

}  // namespace gpuenv
