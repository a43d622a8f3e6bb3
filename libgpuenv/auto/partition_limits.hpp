// The limits that `sbatch --test-only` passes over. By default, Slurm applies them only once a job is in the queue.
#pragma once

#include "doctor/script/batch_options.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {

/// A partition's settings, with the cluster's where it has none of its own.
using PartitionLimits = SlurmLine;

/// Slurm prints a time limit as "2-03:04:00" or "03:04:00". A word stands for no limit.
std::int64_t minutes_in(const std::string& time);

/// By name, from what `scontrol --oneliner show partition` and `scontrol show config` print.
std::map<std::string, PartitionLimits> limits_in(std::string_view partitions, std::string_view config);

/// None if slurmctld does not tell.
std::map<std::string, PartitionLimits> read_limits(const SlurmSite& slurm);

/// The job as Slurm changes it under MaxMemPerCPU. `node_megabytes` is what --mem=0 stands for.
script::BatchOptions with_cpus_for_memory(script::BatchOptions options, const PartitionLimits& limits,
                                          std::int64_t node_megabytes);

/// A job without --time gets the default of one of its partitions, and keeps that in all of them. This gives the
/// longest.
script::BatchOptions with_default_time(script::BatchOptions options, const std::vector<PartitionLimits>& partitions);

/// Whether `kept` is sure to start the job if `dropped` does, as far as slurm.conf decides.
bool can_stand_in(const PartitionLimits& kept, const PartitionLimits& dropped, const script::BatchOptions& options);

}  // namespace gpuenv
