#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv {

/// A file's lines, without comments, with continuations joined and `Include` followed. Empty if it cannot be read.
Strings read_slurm_lines(const Path& file);

/// The settings on one line of slurm.conf or gres.conf. Keys are in lower case.
using SlurmLine = TextMap;

std::vector<SlurmLine> read_slurm_settings(const Path& file);

}  // namespace gpuenv
