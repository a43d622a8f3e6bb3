#pragma once

#include <optional>

#include "container.hpp"
#include "shared_result.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

/// What a step's tasks inherit from slurmstepd. This is all that the plugin does as root: it reads no file, starts
/// no process and acts on nothing that the user wrote.
struct Step {
    std::optional<SharedResult> patch;
    std::optional<StartingPlace> place;  ///< Each task notes its own.

    void prepare(gpuenv_spank* spank) {
        if (!gpuenv_is_extern_step(spank)) patch.emplace();
    }
};

}  // namespace gpuenv::spank
