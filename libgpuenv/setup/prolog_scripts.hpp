#pragma once

#include "base/files.hpp"

namespace gpuenv::setup {

/// The scripts by which `prolog` comes to run the gate, starting with itself. Empty if none was found.
/// They are only read, so this follows the usual ways to call a script or a directory of scripts, and not all.
std::vector<Path> way_to_gate(const Path& prolog);

/// Whether a script that leads to the gate seems to end with status 0 even if the gate fails.
bool loses_status(std::string_view script);

}  // namespace gpuenv::setup
