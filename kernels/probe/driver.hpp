#pragma once

#include "probe/inventory.hpp"
#include "probe/reporter.hpp"

namespace gpuenv::probe {

/// The driver's libraries, as far as they work, and the GPUs to check.
struct Driver {
    std::optional<Nvml> nvml;
    std::string why_no_nvml;
    std::optional<Cuda> cuda;
    std::vector<FoundGpu> targets;
};

/// Announces each GPU that NVML shows, with its architecture and the driver's version.
void list_gpus(const health::ProbeRequest& request, Reporter& reporter);

/// The checks `driver`, `uvm` and `present`. They create no context.
void open_driver(const health::ProbeRequest& request, Reporter& reporter, Driver& driver);

}  // namespace gpuenv::probe
