#pragma once

#include "api/nvml_api.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

// The passive checks, which ask NVML and leave the GPU alone.

CheckOutcome check_ecc(const Nvml& nvml, nvmlDevice_t gpu);
CheckOutcome check_remap(const Nvml& nvml, nvmlDevice_t gpu);
CheckOutcome check_recovery(const Nvml& nvml, nvmlDevice_t gpu);
CheckOutcome check_throttle(const Nvml& nvml, nvmlDevice_t gpu);
CheckOutcome check_nvlink(const Nvml& nvml, nvmlDevice_t gpu);
CheckOutcome check_fabric(const Nvml& nvml, nvmlDevice_t gpu);

/// Warns of any process on the GPU but `caller`.
CheckOutcome check_processes(const Nvml& nvml, nvmlDevice_t gpu, int caller);

/// Cards that are bridged in pairs reach the others over PCIe.
void add_peer_path(const Nvml& nvml, nvmlDevice_t from, nvmlDevice_t to, CheckOutcome& outcome);

/// A link slows down when idle, so this is for just after a transfer.
void add_pcie_state(const Nvml& nvml, nvmlDevice_t gpu, CheckOutcome& outcome);

}  // namespace gpuenv::probe
