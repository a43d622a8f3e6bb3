// The two halves of the diagnosis `nccl_network`, in the order in which NCCL tries the networks.
#pragma once

#include "base/text.hpp"
#include "doctor/finding.hpp"
#include "doctor/nccl_process.hpp"

namespace gpuenv::doctor {

/// This machine's devices with an active port of a kind that NCCL's own InfiniBand code uses. EFA is of neither kind,
/// and Slingshot is not listed with them.
struct RdmaPorts {
    Strings infiniband;
    bool has_any = false;  ///< RoCE counts too. Many cards offer it on a network that is not set up for it.
};

RdmaPorts active_rdma_ports();

void check_plugin(const NcclProcess& process, const GpuTarget& target, Findings& findings);
void check_infiniband(const NcclProcess& process, const GpuTarget& target, Findings& findings);

}  // namespace gpuenv::doctor
