#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv {

/// The entries that name a package, in a site-packages or a conda-meta directory.
Strings package_entries(const Path& directory);

/// Adds the versions of those that a record keeps. A package that is there already stays.
void add_packages(const Strings& entries, TextMap& packages);

}  // namespace gpuenv
