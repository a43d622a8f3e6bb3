#pragma once

#include "health/history.hpp"

namespace gpuenv::health {

/// `gate.state_dir`, as it was when the checks began.
struct StateDirectory {
    Path path;
    bool answers = false;  ///< If its file system hangs, nothing may touch it again.
    bool is_writable = false;
    History history{};
};

/// Returns within a few seconds.
StateDirectory open_state_directory(const Path& path, Strings& notices);

}  // namespace gpuenv::health
