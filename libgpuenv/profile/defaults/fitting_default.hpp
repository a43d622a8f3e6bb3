#pragma once

#include "config/config.hpp"
#include "profile/defaults/job_choices.hpp"

namespace gpuenv {

/// The parts of a partition's default that decide what else of it fits a job.
struct DefaultPlan {
    const PartitionRule* rule = nullptr;
    bool has_python = false;
    Path scripts_toolkit{};
    std::optional<Path> cuda{};
    std::optional<ModuleRequest> modules{};
};

struct FittedDefault {
    JobChoices choices;
    std::optional<Toolkit> toolkit{};  ///< The one that the default's modules have brought.
    bool gives_up_toolchain = false;
    Strings left_out{};
};

/// Finds what the job has chosen, and loads those of the default's modules that fit beside it. Throws if they would
/// not load for any job.
FittedDefault fit_default(const DefaultPlan& plan, Shell& shell, EnvBuilder& builder);

}  // namespace gpuenv
