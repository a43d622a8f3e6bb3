#pragma once

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv::container {

struct RuntimeStart {
    Strings arguments;
    Environment environment;
};

/// How to start `runtime` in place of this call from `job`, so that the container gets its part of the profile. Throws
/// if it would lack a network that the job must use.
RuntimeStart start_for_apptainer(const Path& runtime, const Strings& arguments, const Environment& job);

}  // namespace gpuenv::container
