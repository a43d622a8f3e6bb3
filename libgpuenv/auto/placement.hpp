#pragma once

#include "config/config.hpp"
#include "doctor/script/batch_options.hpp"

namespace gpuenv {

/// A job that is being submitted with a profile's name, or with "auto".
struct JobToPlace {
    std::string profile;
    Strings partitions;
    Strings with_own_rules{};  ///< Those of them in which `profile` does not hold, so that it gets the default.
    script::BatchOptions options;
    std::optional<Strings> command;  ///< Nothing if it is not known, as for a script on standard input.
    Environment environment;
    bool is_batch = true;  ///< srun and salloc start their command where it is.
};

/// How to narrow it. With only a `message`, it is left alone.
struct Placement {
    std::string message;
    std::string partitions{};  ///< Set if some of them have no node that fits.
    std::string exclude{};     ///< The whole new value of --exclude.
    bool is_refused = false;   ///< No node that it can get allows its profile.
};

/// It leaves a job alone if it cannot be judged within two seconds, or might not run on what is left. A job without
/// GPUs loses only the nodes that forbid its profile.
Placement place_job(const JobToPlace& job, const Config& config);

}  // namespace gpuenv
