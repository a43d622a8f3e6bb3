#pragma once

#include <optional>

#include "container.hpp"
#include "env/environment.hpp"
#include "hooks.h"
#include "shared_result.hpp"

namespace gpuenv::spank {

/// What a step's tasks inherit from slurmstepd. This is all that the plugin does as root: it reads no file, starts
/// no process and acts on nothing that the user wrote.
struct Step {
    std::optional<SharedResult> patch;
    std::optional<StartingPlace> place;  ///< Each task notes its own.

    void prepare(spank_t spank);
};

Environment job_environment(spank_t spank);

}  // namespace gpuenv::spank
