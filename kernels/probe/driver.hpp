#pragma once

#include "checks/passive.hpp"
#include "probe/inventory.hpp"
#include "probe/reporter.hpp"

namespace gpuenv::probe {

/// The driver's libraries, as far as they work, and the GPUs to check.
struct Driver {
    std::optional<Nvml> nvml;
    std::string why_no_nvml;
    Inventory inventory;
    Strings divided_boards;
    std::optional<Cuda> cuda;
    std::vector<FoundGpu> targets;
    std::string version;          ///< As the `driver` check reports it.
    double seconds_to_start = 0;  ///< What starting the GPUs may add to a call.

    /// Throws StopCheck if NVML does not have the GPU.
    [[nodiscard]] Board board_of(const FoundGpu& target) const;
    /// Calls `work`. While that throws GpuUnavailable and no process holds `gpus`, it tries again, and in the end
    /// fails.
    void insist_unless_busy(const std::vector<FoundGpu>& gpus, const std::function<void()>& work) const;
};

/// Announces each GPU that NVML shows, with its architecture and the driver's version.
void list_gpus(const health::ProbeRequest& request, Reporter& reporter);

/// The checks `driver`, `uvm` and `present`. They create no context. If NVML has found the targets, `meanwhile` is
/// called just before CUDA starts, which is slow, unless the fabric is still starting. It may start threads that call
/// `board_of` with a copy of one.
void open_driver(const health::ProbeRequest& request, Reporter& reporter, Driver& driver,
                 const std::function<void()>& meanwhile);

}  // namespace gpuenv::probe
