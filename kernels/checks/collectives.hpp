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

/// Like `check_nccl`, as one of `ranks` processes that meet at NCCL_COMM_ID.
CheckOutcome check_nccl_nodes(const Nccl& nccl, const Member& member, int rank, int ranks, const Progress& progress);

}  // namespace gpuenv::probe
