// A node that `slurmd -Z` has registered is in no file. Its features are on that slurmd's command line.
#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv {

/// The features that these arguments of slurmd give to `node`. Nothing unless they register it. `host` is the name that
/// slurmd takes without -N.
std::optional<Strings> features_in_arguments(const Strings& arguments, const std::string& node,
                                             const std::string& host);

/// Nothing unless root's slurmd for that node can be seen in `proc`, so only the node itself knows them.
std::optional<Strings> dynamic_features(const std::string& node, const Path& proc);

}  // namespace gpuenv
