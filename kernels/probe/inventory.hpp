#pragma once

#include "api/cuda_api.hpp"
#include "api/nvml_api.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

/// A GPU, or a MIG slice of one, and how each library knows it.
struct FoundGpu {
    health::Gpu gpu;
    std::optional<int> minor{};
    nvmlDevice_t board = nullptr;           ///< The whole GPU, which has the counters.
    nvmlDevice_t own = nullptr;             ///< The slice, or else the same.
    std::optional<int> ordinal{};           ///< CUDA's number for it in this process.
    std::optional<CheckOutcome> problem{};  ///< Why it cannot be reached, as the outcome of `present`.
    bool is_divided = false;                ///< In MIG mode, where CUDA shows only slices.
};

/// The node's GPUs in PCI order, and their slices.
struct Inventory {
    std::vector<FoundGpu> boards;
    std::vector<FoundGpu> slices;
};

/// `before_each` is called for each GPU, which may first have to be started.
Inventory list_with_nvml(const Nvml& nvml, const std::function<void()>& before_each = [] {});

/// Adds the serial number, the part number and the VBIOS, as far as the board has them.
void read_nameplate(const Nvml& nvml, FoundGpu& target);

/// What the kernel module lists. It needs no library, and no cgroup hides a GPU from it.
Inventory list_from_kernel();

/// The PCI addresses of the GPUs in MIG mode. The kernel also shows the slices of a GPU that a cgroup hides from NVML.
Strings list_divided_boards(const Inventory& from_nvml, const Inventory& from_kernel);

/// What CUDA shows this process, in its order.
std::vector<FoundGpu> list_with_cuda(const Cuda& cuda);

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
