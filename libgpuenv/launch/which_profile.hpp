#pragma once

#include <functional>

#include "config/config.hpp"
#include "profile/chosen_by.hpp"

namespace gpuenv {

/// Why a profile is wanted. It decides which parts of the environment count.
enum class Purpose {
    start_step,   ///< The plugin starts a step, which keeps its job's profile unless it names another.
    repair,       ///< `gpuenv env` puts back the profile that this shell has, or should have.
    preview_job,  ///< doctor looks at what a new job would get, so this job's profile does not count.
};

struct Selection {
    enum class Source {
        named,      ///< By an option, an argument or the variable GPUENV.
        active,     ///< The environment has it already.
        inherited,  ///< The job named it, and nothing has applied it here yet.
        partition_default,
    };

    Value name;  ///< A profile, "auto" or "none". Nothing if the partition has no default.
    Source source = Source::named;
    ChosenBy chosen_by = ChosenBy::name;
};

/// Which profile applies. `named` is the option or the argument. `config` is called only for the partition's default,
/// because a job that has its profile must not depend on the config.
Selection which_profile(Purpose purpose, const Value& named, const std::string& partition, const Environment& job,
                        const std::function<const Config&()>& config);

}  // namespace gpuenv
