#pragma once

#include "config/config.hpp"
#include "env/environment.hpp"
#include "health/probe_run.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

inline constexpr const char* turned_off_reason = "it is listed in gate.skip";
inline constexpr Seconds default_check_timeout{30};
inline constexpr Seconds default_deep_time{30};

/// What to check, and how.
struct Plan {
    Level level = Level::quick;
    ProbeRequest request;
    ProbeSetup setup;
    std::map<std::string, std::string> skip_reasons;  ///< The level's checks that are not to run, each with the reason.
    Strings turned_off;                               ///< The checks in `gate.skip`.
    Strings wanted_elsewhere;                         ///< Those of them that another partition of the node may run.
    Path state_dir;
    bool may_reuse_nccl = false;  ///< On one GPU, a pass since the last boot with the same software will do.
    Seconds may_reuse_pass{};     ///< A GPU that has passed this recently may get only the passive checks.

    /// Takes a check out of the request.
    void skip(const std::string& check, const std::string& reason);
    /// Leaves only what needs no context on a GPU.
    void keep_passive(const std::string& reason);
};

/// The config's settings for a partition, with `overrides` on top.
GateSettings settings_for(const Config& config, const std::string& partition, const GateSettings& overrides);

/// All of the level's checks on one node, for the GPUs that CUDA shows `environment`.
Plan plan_from(const GateSettings& settings, Environment environment);

/// Gives every check that did not run a result that says why. `interruption` is why the probe ended early.
void add_skipped_checks(const Plan& plan, const std::optional<std::string>& interruption, Report& report);

/// This machine's GPUs as NVML lists them, narrowed to CUDA_VISIBLE_DEVICES where that names some of them. It starts
/// no CUDA. Empty without a driver or a probe.
std::vector<Gpu> local_gpus(const GateSettings& settings, const Environment& environment);

}  // namespace gpuenv::health
