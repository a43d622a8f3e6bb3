#pragma once

#include <sched.h>

#include <set>

#include "api/nvml_api.hpp"
#include "base/files.hpp"
#include "checks/outcome.hpp"

namespace gpuenv::probe {

// The passive checks, which ask NVML and leave the GPU alone. One that only reports a counter passes here: gpuenv
// judges its rate, since that needs the history.

/// A whole GPU, as NVML knows it.
struct Board {
    const Nvml& nvml;
    nvmlDevice_t handle;
    bool is_divided = false;  ///< In MIG mode.
    /// The node's other GPUs of the same model, whichever job has them. MIG changes what a GPU reports, so a GPU in MIG
    /// mode has no siblings, and is none.
    std::vector<nvmlDevice_t> siblings{};
    Strings divided_boards{};  ///< The PCI addresses of the node's GPUs that are in MIG mode.

    /// The median of what `read` gives for the siblings. One for which it throws StopCheck is left out.
    [[nodiscard]] std::optional<double> among_siblings(double (*read)(const Nvml&, nvmlDevice_t)) const;
    /// By NVLink-C2C, as in a GH200 or a GB200.
    [[nodiscard]] bool is_joined_to_cpu() const;
};

// memory_state.cpp
CheckOutcome check_ecc(const Board& gpu);
CheckOutcome check_ecc_mode(const Board& gpu);
CheckOutcome check_ecc_rate(const Board& gpu);
CheckOutcome check_ecc_sram(const Board& gpu);
CheckOutcome check_remap(const Board& gpu);
CheckOutcome check_leaked_memory(const Board& gpu);

// recovery.cpp
CheckOutcome check_recovery(const Board& gpu);

// clocks.cpp
CheckOutcome check_throttle(const Board& gpu);
CheckOutcome check_slowdown(const Board& gpu);
CheckOutcome check_power_limit(const Board& gpu);

/// The `load-throttle` check: it looks at the clocks between the kernels of the other checks.
class LoadWatch {
public:
    void look(const Board& gpu);
    [[nodiscard]] CheckOutcome outcome() const;

private:
    int looks_ = 0;
    int throttled_looks_ = 0;
    unsigned long long reasons_ = 0;
};

// pcie.cpp
CheckOutcome check_pcie_width(const Board& gpu);
CheckOutcome check_pcie_replays(const Board& gpu);
// A link slows down when idle, so these two are for just after a transfer.
CheckOutcome check_pcie_width_under_load(const Board& gpu);
void add_pcie_state(const Nvml& nvml, nvmlDevice_t gpu, CheckOutcome& outcome);

/// While it lasts, this thread runs on the CPUs next to a GPU, and so gets new memory from their socket.
class NearGpu {
public:
    NearGpu(const Nvml& nvml, nvmlDevice_t gpu);
    NearGpu(const NearGpu&) = delete;
    NearGpu& operator=(const NearGpu&) = delete;
    ~NearGpu();

    /// A cgroup may allow none of those CPUs.
    [[nodiscard]] bool is_refused() const { return is_refused_; }

private:
    std::optional<cpu_set_t> before_;
    bool is_refused_ = false;
};

// nvlink.cpp
CheckOutcome check_nvlink(const Board& gpu);
CheckOutcome check_nvlink_errors(const Board& gpu);
CheckOutcome check_fabric(const Board& gpu);
CheckOutcome check_fabric_health(const Board& gpu);
/// Cards that are bridged in pairs reach the others over PCIe.
bool are_joined_by_nvlink(const Nvml& nvml, nvmlDevice_t from, nvmlDevice_t to);

// processes.cpp
/// The ids of the compute and graphics processes on a GPU or a MIG slice. Throws StopCheck if NVML cannot tell.
std::set<unsigned> processes_on(const Nvml& nvml, nvmlDevice_t gpu);
/// If the GPU is busy, the outcome has the measure `processes`. `caller` and the machine's own display server do not
/// count.
CheckOutcome check_processes(const Nvml& nvml, nvmlDevice_t gpu, int caller);

/// A port of an InfiniBand, RoCE or EFA card. Whether it should be up, and at which rate, only its history tells.
struct Port {
    std::string name;  ///< "mlx5_0/1"
    Path directory;
};

std::vector<Port> list_ports();
CheckOutcome check_port_state(const Port& port);
CheckOutcome check_port_errors(const Port& port);

}  // namespace gpuenv::probe
