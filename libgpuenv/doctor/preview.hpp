#pragma once

#include <functional>

#include "doctor/finding.hpp"
#include "env/environment.hpp"

namespace gpuenv::doctor {

/// A job's environment under a profile, as far as the site's scripts alone show it.
struct Preview {
    Environment environment;
    std::optional<Finding> not_run;  ///< Names the user's scripts that the job would run as well.
};

/// If `apply` fails for want of such a script, that is no fault of the profile's, and the preview is `now`.
Preview preview_of(const Environment& now, const std::function<Environment()>& apply);

}  // namespace gpuenv::doctor
