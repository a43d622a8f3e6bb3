#pragma once

#include <string>

namespace gpuenv::script {

/// Where a script has a command.
struct Place {
    std::string file;
    int line = 0;

    /// "job.sbatch, line 7"
    [[nodiscard]] std::string text() const { return file + ", line " + std::to_string(line); }
};

}  // namespace gpuenv::script
