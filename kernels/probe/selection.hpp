#pragma once

#include "probe/inventory.hpp"

namespace gpuenv::probe {

// Slurm's number, the minor number, NVML's order and CUDA's order can all differ. These go from one to another by way
// of the UUID or the PCI address.

/// The GPUs that the request lists, or else the whole node's. One that is not there has `problem`.
std::vector<FoundGpu> select_gpus(const health::ProbeRequest& request, const Inventory& from_nvml);

/// CUDA_VISIBLE_DEVICES for exactly these, so that CUDA touches no other. Marks the slices that must wait.
std::string choose_visible(std::vector<FoundGpu>& targets);

/// Gives each target its CUDA ordinal, or `problem`.
void match_with_cuda(std::vector<FoundGpu>& targets, const std::vector<FoundGpu>& from_cuda);

/// CUDA's GPUs, with NVML's handles where it has them.
std::vector<FoundGpu> match_with_nvml(std::vector<FoundGpu> from_cuda, const Inventory& from_nvml);

/// All of them if none is chosen. Throws StopCheck unless each name fits exactly one.
std::vector<FoundGpu> keep_chosen(std::vector<FoundGpu> visible, const Strings& chosen);

}  // namespace gpuenv::probe
