#pragma once

#include "config/config.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

/// Both count from the gate's start.
struct TimeLimit {
    Seconds total;
    Seconds for_checks;  ///< The rest is for acting on what they found.
};

/// Slurm drains a node whose prolog takes longer than `slurms_limit`, so the gate ends before that.
TimeLimit time_limit(const GateSettings& settings, const std::optional<Seconds>& slurms_limit);

/// What the checks need to run, and to wait for one hang.
Seconds time_to_find_a_hang(const GateSettings& settings);

/// The time that slurm.conf gives a script. `key` is "prologtimeout" or "epilogtimeout".
std::optional<Seconds> slurms_time_limit(const SlurmSite& slurm, const std::string& key);

}  // namespace gpuenv::gate
