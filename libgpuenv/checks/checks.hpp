#pragma once

#include <array>
#include <string_view>

#include "config/check_names.hpp"

namespace gpuenv {

/// What one result of a check is about. A pair is two GPUs, and a port belongs to a network card.
enum class SubjectKind { node, gpu, pair, port };

/// How a check's measurement is compared with its usual value.
struct Baseline {
    std::string_view measure{};  ///< Empty if the check has none.
    /// A speed is too low under this share of the usual one. At 1 it is a count, which may not fall at all.
    double share = 1;
    bool fails = false;          ///< Otherwise a value that is too low only warns.
    bool with_siblings = false;  ///< The node's other GPUs of the same model should reach the same.
    /// The message. It can use {now}, {usual}, the check's own message as {found}, and {others}: "this GPU usually
    /// has".
    std::string_view text{};
};

struct Policy {
    /// Later checks build on it, so it cannot be turned off.
    bool essential = false;
    /// A failure lies in this node's own hardware. Any other may come from software or settings that all nodes share.
    bool own_hardware = false;
    /// Resetting the GPU or rebooting the node usually ends a failure for good.
    bool reset_cures = false;
    /// It reports each event once, so that it passes again whether or not anything was repaired.
    bool reports_events = false;
    /// It runs more than the GPU's driver, so a hang or a crash proves nothing about the GPUs.
    bool beyond_driver = false;
    /// Its kernels have not run on real hardware. So it runs last and only warns, and a crash or a hang turns it off.
    bool is_on_trial = false;
    /// The check that it extends. Turning that one off turns this one off too.
    std::string_view extends{};
    Baseline baseline{};

    /// The driver keeps such a failure up until the GPU is reset.
    [[nodiscard]] bool passes_only_after_a_reset() const { return own_hardware && reset_cures && !reports_events; }
};

/// A health check. Its id is part of the interface: reports, metrics and `gate.skip` use it.
struct Check {
    std::string_view id;
    Level level;
    SubjectKind subject;
    std::string_view next_step;
    Policy policy{};
};

inline constexpr std::string_view reset_gpu =
    "reset the GPU (nvidia-smi -r) or reboot; if the fault comes back, replace the GPU";
inline constexpr std::string_view diagnose_gpu = "confirm with `gpuenv check --level deep`, then replace the GPU";
inline constexpr std::string_view confirm_elsewhere =
    "this check is not proven on real GPUs; run it on another GPU of this model, and confirm with `dcgmi diag -r 3`";
inline constexpr std::string_view test_the_check =
    "this need not be a fault of the GPU; run `gpuenv-gpu-test` on it and on another of its model, and tell gpuenv's "
    "authors if both fail";
inline constexpr std::string_view check_cooling = "check the node's cooling and power supplies";
inline constexpr std::string_view compare_clocks =
    "compare its clocks with those of the other GPUs (nvidia-smi -q -d CLOCK)";
inline constexpr std::string_view reseat_gpu = "compare LnkSta with LnkCap in `lspci -vv`; reseat the GPU or its riser";
inline constexpr std::string_view check_peer_path = "see `nvidia-smi nvlink -s`; over PCIe, turn ACS and the IOMMU off";
inline constexpr std::string_view debug_nccl = "run `NCCL_DEBUG=INFO gpuenv check` on this node";

inline constexpr std::string_view low_bandwidth = "bandwidth is too low: {now:.1f} GB/s, but {others} {usual:.1f} GB/s";
// Catches a link at half its width or rate, and leaves room for ECC being turned on, which costs GDDR cards a fifth.
inline constexpr Baseline usual_link_speed{"gb_per_s", 0.6, true, false, low_bandwidth};
// The slots of a node's GPUs may differ by design, but their memory does not.
inline constexpr Baseline usual_memory_speed{"gb_per_s", 0.6, true, true, low_bandwidth};
inline constexpr Baseline watched_link_speed{"gb_per_s", 0.6, false, false, low_bandwidth};
inline constexpr Baseline usual_arithmetic_speed{"gflops", 0.75, false, true,
                                                 "arithmetic is too slow: {now:.0f} GFLOPS, but {others} {usual:.0f}"};
inline constexpr Baseline usual_links{"links", 1, true, true, "{now:g} links are up, but {others} {usual:g}"};
inline constexpr Baseline usual_lanes{"pcie_lanes", 1, false, false,
                                      "the link has {now:g} lanes, but {others} {usual:g}"};
inline constexpr Baseline usual_port_rate{"gbit_per_s", 1, false, false, "{found}, but {others} {usual:g} Gb/s"};
inline constexpr Baseline usual_ecc_mode{"ecc_on", 1, false, false, "ECC is turned off, but it was on before"};
inline constexpr Baseline usual_fabric{"registered", 1, true, false,
                                       "the GPU is left out of the fabric, but it was registered before"};

/// In the order of a report.
inline constexpr auto all_checks = std::to_array<Check>({
    {"driver",
     Level::passive,
     SubjectKind::node,
     "run nvidia-smi and read dmesg; reboot, or reinstall the driver",
     {.essential = true, .reset_cures = true}},
    {"uvm",
     Level::passive,
     SubjectKind::node,
     "run `nvidia-modprobe -u -c0` as root, now and at each boot",
     {.essential = true, .reset_cures = true}},
    {"present",
     Level::passive,
     SubjectKind::gpu,
     "compare `nvidia-smi -L` with gres.conf; power-cycle the node, or reseat the GPU",
     {.essential = true, .reset_cures = true}},
    {"ecc", Level::passive, SubjectKind::gpu, reset_gpu, {.own_hardware = true, .reset_cures = true}},
    {"ecc-mode",
     Level::passive,
     SubjectKind::gpu,
     "turn ECC on with `nvidia-smi -e 1`, and reboot",
     {.extends = "ecc", .baseline = usual_ecc_mode}},
    {"ecc-rate",
     Level::passive,
     SubjectKind::gpu,
     "watch `nvidia-smi -q -d ECC`; if the errors go on, replace the GPU",
     {.extends = "ecc"}},
    {"ecc-sram",
     Level::passive,
     SubjectKind::gpu,
     "run NVIDIA's field diagnostic, and replace the GPU",
     {.own_hardware = true, .extends = "ecc"}},
    {"remap", Level::passive, SubjectKind::gpu, reset_gpu, {.own_hardware = true, .reset_cures = true}},
    {"recovery", Level::passive, SubjectKind::gpu, reset_gpu, {.own_hardware = true, .reset_cures = true}},
    {"throttle", Level::passive, SubjectKind::gpu, check_cooling},
    {"slowdown", Level::passive, SubjectKind::gpu, check_cooling, {.extends = "throttle"}},
    {"power-limit", Level::passive, SubjectKind::gpu,
     "see `nvidia-smi -q -d POWER`; set the limit with `nvidia-smi -pl`"},
    {"pcie-width", Level::passive, SubjectKind::gpu, reseat_gpu, {.baseline = usual_lanes}},
    {"pcie-replays", Level::passive, SubjectKind::gpu, "look for AER errors in dmesg; reseat the GPU or its riser"},
    {"nvlink",
     Level::passive,
     SubjectKind::gpu,
     "see `nvidia-smi nvlink -s`; reset the GPU, or reseat its bridge or board",
     {.reset_cures = true, .baseline = usual_links}},
    {"nvlink-errors",
     Level::passive,
     SubjectKind::gpu,
     "see `nvidia-smi nvlink -e`; reset the GPU, or reseat its bridge or board",
     {.extends = "nvlink"}},
    {"fabric",
     Level::passive,
     SubjectKind::gpu,
     "restart nvidia-fabricmanager, and read its log",
     {.reset_cures = true, .baseline = usual_fabric}},
    {"fabric-health",
     Level::passive,
     SubjectKind::gpu,
     "see Fabric in `nvidia-smi -q`, and read the fabric manager's log",
     {.extends = "fabric"}},
    {"processes",
     Level::passive,
     SubjectKind::gpu,
     "kill the processes if their job has ended; `nvidia-smi` lists them",
     {.essential = true}},
    {"leaked-memory", Level::passive, SubjectKind::gpu,
     "look for processes with `fuser -v /dev/nvidia*`; if there is none, reset the GPU"},
    {"xid",
     Level::passive,
     SubjectKind::gpu,
     "look up the number in NVIDIA's Xid catalog; most Xids need a GPU reset",
     {.own_hardware = true, .reset_cures = true, .reports_events = true}},
    {"sxid",
     Level::passive,
     SubjectKind::node,
     "look up the number in NVIDIA's Fabric Manager guide; a fatal SXid needs a reboot",
     {.own_hardware = true, .reset_cures = true, .reports_events = true, .extends = "xid"}},
    {"state",
     Level::passive,
     SubjectKind::node,
     "check the disk of gate.state_dir; restore a damaged file from a backup, or delete what was kept as *.damaged-*",
     {.essential = true}},
    {"port-state",
     Level::passive,
     SubjectKind::port,
     "see `ibstat`; check the port's cable, its transceiver and the switch",
     {.beyond_driver = true, .baseline = usual_port_rate}},
    {"port-errors",
     Level::passive,
     SubjectKind::port,
     "clean, reseat or replace the port's cable",
     {.beyond_driver = true}},
    {"context", Level::quick, SubjectKind::gpu, reset_gpu, {.essential = true, .reset_cures = true}},
    {"sm-integer", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"sm-fp32", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"sm-fp64", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"sm-shared", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"sm-tensor", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"sm-speed",
     Level::quick,
     SubjectKind::gpu,
     "if it is slow, compare its clocks with those of the other GPUs (nvidia-smi -q -d CLOCK); if it is wrong, run "
     "`gpuenv check --level deep`",
     {.baseline = usual_arithmetic_speed}},
    {"memory", Level::quick, SubjectKind::gpu, diagnose_gpu, {.own_hardware = true}},
    {"memory-bandwidth", Level::quick, SubjectKind::gpu, compare_clocks, {.baseline = usual_memory_speed}},
    {"stress",
     Level::deep,
     SubjectKind::gpu,
     "check the node's cooling and power; if both are fine, replace the GPU",
     {.own_hardware = true}},
    {"load-throttle", Level::quick, SubjectKind::gpu, check_cooling, {.extends = "throttle"}},
    {"host-link", Level::quick, SubjectKind::gpu, reseat_gpu, {.baseline = usual_link_speed}},
    {"peer", Level::quick, SubjectKind::pair, check_peer_path, {.baseline = usual_link_speed}},
    {"peer-pairs",
     Level::deep,
     SubjectKind::pair,
     check_peer_path,
     {.extends = "peer", .baseline = watched_link_speed}},
    {"sm-bf16", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true, .extends = "sm-tensor"}},
    {"sm-matrix", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true, .extends = "sm-tensor"}},
    {"sm-math", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true}},
    {"sm-exchange", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true}},
    {"sm-registers", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true}},
    {"cache", Level::quick, SubjectKind::gpu, confirm_elsewhere, {.is_on_trial = true}},
    {"nccl", Level::quick, SubjectKind::node, debug_nccl, {.beyond_driver = true}},
    {"nccl-bandwidth",
     Level::deep,
     SubjectKind::node,
     debug_nccl,
     {.beyond_driver = true, .extends = "nccl", .baseline = watched_link_speed}},
    {"nccl-nodes",
     Level::quick,
     SubjectKind::node,
     "run it again with NCCL_DEBUG=INFO; check the node's network ports, NCCL_SOCKET_IFNAME and the firewall",
     {.beyond_driver = true}},
});

/// Null if there is none.
const Check* find_check(std::string_view id);

}  // namespace gpuenv
