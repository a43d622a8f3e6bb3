#pragma once

#include "doctor/profile_fit.hpp"

namespace gpuenv::doctor {

/// Adds to each error's and warning's fix a profile that cures it, where the site has one.
void suggest_profiles(const Situation& situation, const Installed& installed, ElfFiles& files,
                      std::vector<Finding>& findings);

}  // namespace gpuenv::doctor
