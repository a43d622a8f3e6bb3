#pragma once

#include <optional>

#include "container.hpp"
#include "shared_result.hpp"

namespace gpuenv::spank {

/// What a step's tasks inherit from slurmstepd. This is all that the plugin does as root: it reads no file, starts
/// no process and acts on nothing that the user wrote.
struct Step {
    std::optional<SharedResult> patch;
    std::optional<StartingPlace> place;  ///< Each task notes its own.
};

}  // namespace gpuenv::spank
