#pragma once

#include "config/config.hpp"
#include "doctor/finding.hpp"
#include "doctor/survey.hpp"

namespace gpuenv::doctor {

/// One Python environment, on one kind of GPU, in one partition.
struct Situation {
    const Config& config;
    std::string partition;
    const Environment& environment;
    GpuTarget target;
};

/// How things would stand under one profile.
struct Fit {
    std::string name;
    std::string objection{};  ///< Empty if it fits.
    std::vector<Finding> findings{};
    std::optional<Version> cuda{};  ///< Of the profile's own toolkit.
    bool is_deprecated = false;
};

Fit try_profile(const std::string& name, const Situation& situation, const Installed& installed, ElfFiles& files);

}  // namespace gpuenv::doctor
