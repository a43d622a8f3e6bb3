#pragma once

#include "env/environment.hpp"

namespace gpuenv::container {

/// The lines that the hook adds to enroot's two files.
struct EnrootLines {
    std::string mounts;
    std::string variables;
};

/// `hook` is the hook's environment, which has the job's variables and enroot's own. Throws if the container would lack
/// a network that the job must use.
EnrootLines lines_for_enroot(const Environment& hook);

}  // namespace gpuenv::container
