#pragma once

#include "base/calendar.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::fleet {

struct SlurmNode {
    std::string name;
    int gpus = 0;
    std::string state{};   ///< sinfo's "%T"
    std::string reason{};  ///< "none" if there is none.
    UnixTime reason_time = 0;
};

/// In the order of their names, with n2 before n10. Throws if slurmctld does not answer.
std::vector<SlurmNode> ask_for_gpu_nodes(const SlurmSite& slurm);

}  // namespace gpuenv::fleet
