#pragma once

#include "config/config.hpp"
#include "doctor/finding.hpp"
#include "doctor/inspection.hpp"
#include "env/active_profile.hpp"

namespace gpuenv::doctor {

/// One Python environment, on one kind of GPU, in one partition.
struct JobContext {
    const Config& config;
    std::string partition;
    const Environment& environment;
    GpuTarget target;
    Changes script_changes{};  ///< What the job's script does after the profile.
    TextMap node_variables{};  ///< Those of the site's login whose values on the job's node are known.
};

/// `environment` with the same changes. A search path gains the new entries at the same end.
Environment after_script(Environment environment, const Changes& changes);

/// How things would stand under one profile.
struct ProfileFit {
    std::string name;
    std::string incompatibility{};  ///< Empty if it is compatible.
    std::vector<Finding> findings{};
    std::optional<Version> cuda{};  ///< Of the profile's own toolkit.
    bool is_deprecated = false;
    bool is_unchecked = false;  ///< It could not be applied without the user's scripts, and may work in a job.
};

/// Runs none of the user's scripts, even under `doctor --run`: the user has not asked for this profile.
ProfileFit try_profile(const std::string& name, const JobContext& context, const Installed& installed, ElfFiles& files);

/// Adds to each error's and warning's fix a profile that solves it, where the site has one.
void suggest_profiles(const JobContext& context, const Installed& installed, ElfFiles& files,
                      std::vector<Finding>& findings, const std::function<void(std::string_view)>& show_progress);

}  // namespace gpuenv::doctor
