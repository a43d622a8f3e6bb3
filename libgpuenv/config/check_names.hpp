#pragma once

#include <optional>
#include <string_view>

#include "base/text.hpp"

namespace gpuenv {

/// Each level holds the checks of those before it.
enum class Level { passive, quick, deep };

Strings level_names();
std::optional<Level> parse_level(std::string_view name);
std::string level_name(Level level);

/// What `gate.skip` may name. The table of checks does not compile unless it agrees.
inline constexpr std::string_view optional_check_ids =
    "ecc ecc-mode ecc-rate ecc-sram remap recovery throttle slowdown power-limit pcie-width pcie-replays nvlink "
    "nvlink-errors fabric fabric-health leaked-memory xid sxid port-state port-errors sm-integer sm-fp32 sm-fp64 "
    "sm-shared sm-tensor sm-speed memory memory-bandwidth stress load-throttle host-link peer peer-pairs sm-bf16 "
    "sm-matrix sm-math sm-exchange sm-registers cache nccl nccl-bandwidth nccl-nodes";

}  // namespace gpuenv
