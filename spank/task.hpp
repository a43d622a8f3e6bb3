#pragma once

#include <optional>

#include "container.hpp"
#include "recorder.hpp"
#include "settings.hpp"
#include "shared_result.hpp"

namespace gpuenv::spank {

/// What a step's tasks inherit from slurmstepd. This is all that the plugin does as root, and it parses nothing that
/// the user wrote.
struct Step {
    std::optional<SharedResult> patch;
    Recorder* recorder = nullptr;
    std::optional<StartingPlace> place;  ///< Each task notes its own.
};

/// Gives a task its profile, just before its command starts. If it returns false the task must not start, and the
/// user has been told why.
///
/// The step's first task does the work for all of them. Slurm has by then made it wholly the user and put it under
/// the job's limits, and can cancel it. In `user_init` none of that holds: the real user is root, and slurmstepd
/// keeps a cancellation waiting until the callback returns.
bool start_task(gpuenv_spank* spank, const Settings& settings, Step& step);

}  // namespace gpuenv::spank
