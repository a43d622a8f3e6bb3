#pragma once

// The two halves of the diagnosis `nccl_network`, in the order in which NCCL tries the networks.

#include "doctor/finding.hpp"
#include "doctor/nccl_process.hpp"

namespace gpuenv::doctor {

void check_plugin(const NcclProcess& process, const GpuTarget& target, Findings& findings);
void check_infiniband(const NcclProcess& process, const GpuTarget& target, Findings& findings);

}  // namespace gpuenv::doctor
