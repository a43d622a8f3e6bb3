// How much of the cluster a job takes, as Slurm counts it against a limit.
#pragma once

#include "auto/partition_limits.hpp"
#include "config/node_kinds.hpp"

namespace gpuenv {

/// By Slurm's names, such as "cpu" and "gres/gpu:h100". Memory is in megabytes.
using Resources = std::map<std::string, double>;

/// From a list such as "cpu=4,mem=2G". In a list of weights, "Mem=2G" is for each gigabyte.
Resources resources_in(std::string_view list, bool are_weights = false);

struct Allocation {
    std::int64_t cpus = 0;
    Strings nodes{};
};

/// Where the job would fit, for nodes that Slurm tells nothing about because they are out of service.
std::optional<Allocation> allocation_among(const std::vector<NodeGroup>& groups, const script::BatchOptions& options,
                                           const PartitionLimits& limits);

/// Whether the job might have taken less of something on other nodes of the same partition.
bool size_depends_on_nodes(const Allocation& allocation, const script::BatchOptions& options,
                           const PartitionLimits& limits);

/// Whether a job takes the same in both partitions, and has the same limits from the accounting database.
bool count_alike(const PartitionLimits& one, const PartitionLimits& other);

Resources size_of(const Allocation& allocation, const std::vector<NodeGroup>& groups,
                  const script::BatchOptions& options, const PartitionLimits& limits);

}  // namespace gpuenv
