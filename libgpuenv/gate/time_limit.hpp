#pragma once

#include "config/config.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// Slurm kills a health check after 60 s, and a hang in NCCL takes two timeouts.
inline constexpr Seconds longest_health_check_timeout{20};

/// Both count from the gate's start.
struct TimeLimit {
    Seconds total;
    Seconds for_checks;  ///< The rest is for acting on what they found.
};

/// Slurm drains a node whose prolog takes longer than `slurms_limit`, so the gate ends before that.
TimeLimit time_limit(const GateSettings& settings, const std::optional<Seconds>& slurms_limit);

/// What the checks need to run, and to wait for one hang.
Seconds time_to_find_a_hang(const GateSettings& settings);

/// From a health check's start, until its deep checks must end, so that it can still resume the node before Slurm
/// kills it.
Seconds time_for_resume_checks(const SlurmSite& slurm, const TimeLimit& own_limit);

/// The time that slurm.conf gives a script. `key` is "prologtimeout" or "epilogtimeout".
std::optional<Seconds> slurms_time_limit(const SlurmSite& slurm, const std::string& key);

}  // namespace gpuenv::gate
