#pragma once

#include "doctor/profile_fit.hpp"
#include "profile/job_python.hpp"

namespace gpuenv::doctor {

struct Choice {
    std::optional<std::string> profile;  ///< Nothing means none.
    std::string reason;                  ///< A line for the user.
};

/// `--gpuenv=auto`. It depends only on the context, so identical nodes agree. Throws with each profile's reason if none
/// fits.
Choice choose_profile(const JobContext& context, const JobPython& python);

}  // namespace gpuenv::doctor
