#pragma once

#include <set>

#include "config/config.hpp"
#include "env/environment.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// A job has one partition. A health check has all those that its node is in.

/// The most careful choice among the partitions' settings: `observe` if one of them has it, the lowest level and limit,
/// the longest timeout, every check skipped that one of them skips, and `auto_resume` only if all have it. They are
/// broken if those of one partition are. `overrides` go on top.
GateSettings settings_for_partitions(const Config& config, const Strings& partitions, const GateSettings& overrides);

/// The checks that each of the partitions skips, or if they are not known, that every partition does.
Strings skipped_everywhere(const Config& config, const std::optional<Strings>& partitions);

/// Whether a job in one of the partitions, or if they are not known, in any, would have its node drained.
bool some_partition_enforces(const Config& config, const std::optional<Strings>& partitions);

/// The `report_dir` of the cluster, and of each partition that has its own.
std::set<Path> report_dirs(const Config& config);

/// Says where an error in the config keeps the gate from draining. Nothing if there is no such error.
Value broken_gate_warning(const Config& config);

/// False if the partition's rule or its default profile is broken. Either may tell NCCL to avoid a path between GPUs.
bool knows_usual_environment(const Config& config, const std::string& partition);

/// The probe inherits nothing. Its NCCL stays on this node, and avoids what the partitions' jobs avoid.
Environment probe_environment(const Config& config, const Strings& partitions);

// Slurm kills a health check after 60 s, and a hang in NCCL takes two timeouts.
inline constexpr Seconds longest_health_check_timeout{20};

/// Both count from the gate's start.
struct TimeLimit {
    Seconds total;
    Seconds for_checks;  ///< The rest is for acting on what they found.
};

inline TimeLimit time_limit_of(Seconds total) {
    return {total, total - std::min(total / 3, Seconds(60))};
}

/// Slurm drains a node whose prolog takes longer than `slurms_limit`, so the gate ends before that. Time that it has
/// `waited` for the fabric counts only against that limit.
TimeLimit time_limit(const GateSettings& settings, const std::optional<Seconds>& slurms_limit, Seconds waited = {});

/// What the checks need to run, and to wait for one hang.
Seconds time_to_find_a_hang(const GateSettings& settings);

/// From a health check's start, until its deep checks must end, so that it can still resume the node before Slurm
/// kills it.
Seconds time_for_resume_checks(const SlurmSite& slurm, const TimeLimit& own_limit);

/// The time that slurm.conf gives a script. `key` is "prologtimeout" or "epilogtimeout".
std::optional<Seconds> slurms_time_limit(const SlurmSite& slurm, const std::string& key);

}  // namespace gpuenv::gate
