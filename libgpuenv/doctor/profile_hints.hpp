#pragma once

#include "doctor/profile_fit.hpp"

namespace gpuenv::doctor {

/// Adds to each error's and warning's fix a profile that solves it, where the site has one.
void suggest_profiles(const JobContext& context, const Installed& installed, ElfFiles& files,
                      std::vector<Finding>& findings, const std::function<void(std::string_view)>& show_progress);

}  // namespace gpuenv::doctor
