#pragma once

#include "api/device.hpp"
#include "api/nccl_api.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

struct Member {
    const Device* device;
    std::string title;  ///< For messages.
};

/// An all-reduce and an all-gather over these GPUs, with every element verified.
CheckOutcome check_nccl(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress);

/// The speed of a large all-reduce over these GPUs.
CheckOutcome check_nccl_bandwidth(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress);

/// NCCL listens for the ranks in the process that makes the id, so that process must go on to be one of them.
health::NcclId make_nccl_id(const Nccl& nccl);

/// Both checks, as some of the ranks of a communicator that spans nodes.
CheckOutcome check_nccl_nodes(const Nccl& nccl, const std::vector<Member>& members, const health::NcclGroup& group,
                              const Progress& progress);

}  // namespace gpuenv::probe
