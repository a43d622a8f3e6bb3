#pragma once

#include "env/environment.hpp"

namespace gpuenv {

/// Where a job that is being submitted could run with its profile.
struct Admission {
    Strings allowing;  ///< The partitions that allow it.
    Strings refusals;  ///< For each of the others, the reason.
};

/// `partitions` is empty for the cluster's default. Both lists are empty for an unreadable config or an unknown
/// name, because the plugin reports those itself.
Admission admit_profile(const std::string& given, const Strings& partitions, const Environment& environment);

}  // namespace gpuenv
