#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv::container {

/// A library or a directory, and the name or path by which it is asked for.
struct NamedLibrary {
    std::string name;
    Path file;
};

/// NCCL's network plugin and all else that it needs, each after its own needs. Throws if it cannot load on this node
/// with this LD_LIBRARY_PATH. The driver may be missing.
std::vector<NamedLibrary> plugin_libraries(const Path& plugin, const std::string& library_path);

/// What the plugin and those libraries may open by themselves as they run, as far as this node has it: the libraries
/// that their text names, with all that these need, and the plugin's directory of topology files.
std::vector<NamedLibrary> opened_by_plugin(const Path& plugin, const std::string& library_path);

}  // namespace gpuenv::container
