#include "doctor/diagnoses/nccl_network.hpp"

#include "base/files.hpp"
#include "doctor/diagnoses.hpp"

namespace gpuenv::doctor {

RdmaPorts active_rdma_ports() {
    RdmaPorts ports;
    for (const Path& device : matching_entries("/sys/class/infiniband", "*")) {
        for (const Path& port : matching_entries(device / "ports", "*")) {
            if (trimmed(read_if_possible(port / "state")) != "4: ACTIVE") continue;
            const std::string layer(trimmed(read_if_possible(port / "link_layer")));
            if (layer == "InfiniBand") ports.infiniband.push_back(device.filename());
            if (layer == "InfiniBand" || layer == "Ethernet") ports.has_any = true;
        }
    }
    return ports;
}

void nccl_network(const Inspection& inspection, Findings& findings) {
    const std::vector<NcclProcess> processes = nccl_processes(inspection);
    for (const NcclProcess& process : processes) check_plugin(process, inspection.target, findings);
    for (const NcclProcess& process : processes) check_infiniband(process, inspection.target, findings);
}

}  // namespace gpuenv::doctor
