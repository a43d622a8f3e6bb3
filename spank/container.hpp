#pragma once

#include <sys/types.h>

#include "launch/step_launch.hpp"
#include "slurm_api.h"

namespace gpuenv::spank {

/// Empty if the step names none.
std::string pyxis_image(gpuenv_spank* spank, const Environment& job);

/// Where a task was before any plugin's `task_init`, which is when pyxis enters the container.
class StartingPlace {
public:
    StartingPlace();

    [[nodiscard]] Container container(gpuenv_spank* spank, const Environment& job) const;
    [[nodiscard]] Path root() const;

private:
    Descriptor root_;
    ino_t mounts_;
};

}  // namespace gpuenv::spank
