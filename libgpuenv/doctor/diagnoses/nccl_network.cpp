#include "doctor/diagnoses/nccl_network.hpp"

#include "doctor/diagnoses.hpp"

namespace gpuenv::doctor {

void nccl_network(const Inspection& inspection, Findings& findings) {
    const std::vector<NcclProcess> processes = nccl_processes(inspection);
    for (const NcclProcess& process : processes) check_plugin(process, inspection.target, findings);
    for (const NcclProcess& process : processes) check_infiniband(process, inspection.target, findings);
}

}  // namespace gpuenv::doctor
