#pragma once

#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv::spank {

/// What this process has been told.
struct Settings {
    Path config = default_config_file;  ///< From plugstack.conf. No variable of the user's changes it.
    Value option;                       ///< The last --gpuenv. On a node it is whatever the user sent, unchecked.
};

}  // namespace gpuenv::spank
