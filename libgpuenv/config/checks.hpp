#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/text.hpp"

namespace gpuenv {

/// Each level holds the checks of those before it.
enum class Level { passive, quick, deep };

Strings level_names();
std::optional<Level> parse_level(std::string_view name);
std::string level_name(Level level);

/// A health check. Its id is part of the interface: reports, metrics and `gate.skip` use it.
struct Check {
    std::string_view id;
    Level level;
    bool per_gpu;
    bool essential;  ///< Later checks build on it, so it cannot be turned off.
    std::string_view next_step;
};

inline constexpr std::string_view reset_gpu =
    "reset the GPU (nvidia-smi -r) or reboot; if the fault comes back, replace the GPU";
inline constexpr std::string_view diagnose_gpu = "confirm with `gpuenv check --level deep`, then replace the GPU";

/// In the order in which they run.
inline constexpr auto all_checks = std::to_array<Check>({
    {"driver", Level::passive, false, true, "run nvidia-smi and read dmesg; reboot, or reinstall the driver"},
    {"uvm", Level::passive, false, true, "run `nvidia-modprobe -u -c0` as root, now and at each boot"},
    {"present", Level::passive, true, true,
     "compare `nvidia-smi -L` with gres.conf; power-cycle the node, or reseat the GPU"},
    {"ecc", Level::passive, true, false, reset_gpu},
    {"remap", Level::passive, true, false, reset_gpu},
    {"recovery", Level::passive, true, false, reset_gpu},
    {"throttle", Level::passive, true, false, "check the node's cooling and power supplies"},
    {"nvlink", Level::passive, true, false, "see `nvidia-smi nvlink -s`; reset the GPU, or reseat its bridge or board"},
    {"fabric", Level::passive, true, false, "restart nvidia-fabricmanager, and read its log"},
    {"processes", Level::passive, true, true, "kill the processes if their job has ended; `nvidia-smi` lists them"},
    {"xid", Level::passive, true, false, "look up the number in NVIDIA's Xid catalog; most Xids need a GPU reset"},
    {"context", Level::quick, true, true, reset_gpu},
    {"memory", Level::quick, true, false, diagnose_gpu},
    {"memory-bandwidth", Level::quick, true, false,
     "compare its clocks with those of the other GPUs (nvidia-smi -q -d CLOCK)"},
    {"sm-integer", Level::quick, true, false, diagnose_gpu},
    {"sm-fp32", Level::quick, true, false, diagnose_gpu},
    {"sm-fp64", Level::quick, true, false, diagnose_gpu},
    {"sm-shared", Level::quick, true, false, diagnose_gpu},
    {"sm-tensor", Level::quick, true, false, diagnose_gpu},
    {"stress", Level::deep, true, false, "check the node's cooling and power; if both are fine, replace the GPU"},
    {"host-link", Level::quick, true, false, "compare LnkSta with LnkCap in `lspci -vv`; reseat the GPU or its riser"},
    {"peer", Level::quick, true, false, "see `nvidia-smi nvlink -s`; over PCIe, turn ACS and the IOMMU off"},
    {"nccl", Level::quick, false, false, "run `NCCL_DEBUG=INFO gpuenv check` on this node"},
    {"nccl-nodes", Level::quick, false, false, "run it again with NCCL_DEBUG=INFO, and check NCCL_SOCKET_IFNAME"},
});

/// Null if there is none.
const Check* find_check(std::string_view id);

}  // namespace gpuenv
