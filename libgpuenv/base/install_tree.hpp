#pragma once

#include "base/files.hpp"

namespace gpuenv {

/// Where gpuenv's parts are, relative to the program or library that asks. The tree can therefore be moved, and no
/// variable can redirect it.
Path installed_bash_hook();
Path installed_command();
Path installed_container_preload_list();
Path installed_container_script();
Path installed_enroot_hook();
Path installed_library();
Path installed_plugin();
Path installed_plugin_builder();
Path installed_preload();
Path installed_probe();
Path installed_prolog();
/// The link to the command that stands ahead of "apptainer" or "singularity" on PATH, in a directory of its own.
Path installed_runtime_link(std::string_view runtime);
/// Where build-plugin leaves a link to the prefix of the site's Slurm. Empty outside an install tree.
Path installed_slurm_link();
Path installed_trial_script();

}  // namespace gpuenv
