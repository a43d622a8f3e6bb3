#pragma once

#include <set>

#include "config/config.hpp"
#include "env/environment.hpp"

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

}  // namespace gpuenv::gate
