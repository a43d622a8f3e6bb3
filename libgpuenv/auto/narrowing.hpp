// A job loses the nodes that cannot run it only if it can still run on the rest.
#pragma once

#include "auto/kind_fit.hpp"
#include "auto/placement.hpp"

namespace gpuenv {

/// All nodes of each of the job's partitions. None if slurmctld does not tell.
using NodesByPartition = std::map<std::string, std::vector<NodeGroup>>;

struct Narrowing {
    Strings partitions{};  ///< None if the job is to stay as it is.
    Strings excluded{};
    std::string remark{};  ///< What else the user should know, such as a limit that took more nodes away.
};

Narrowing narrow(const JobToPlace& job, const std::vector<KindFit>& kinds, const NodesByPartition& nodes,
                 const SlurmSite& slurm);

}  // namespace gpuenv
