#pragma once

#include <array>
#include <utility>

#include "config/config.hpp"

namespace gpuenv {

/// A profile's keys that name something on disk.
inline constexpr std::array<std::pair<const char*, std::optional<PathSetting> Profile::*>, 6> path_settings{{
    {"cuda", &Profile::cuda},
    {"host_compiler", &Profile::host_compiler},
    {"cudnn", &Profile::cudnn},
    {"nccl", &Profile::nccl},
    {"python", &Profile::python},
    {"nccl_net.plugin", &Profile::net_plugin},
}};

/// No later layer mends an error, because it is not always known which setting the error has spoilt.
void keep_first_problem(std::string& earlier, const std::string& later);

// A later setting of the same thing, from a drop-in or a partition: each key that it gives replaces the earlier one.
void merge_into(Profile& profile, const Profile& later);
void merge_into(Modules& modules, const Modules& later);
void merge_into(GateSettings& gate, const GateSettings& later);
void merge_into(std::vector<EnvRule>& rules, const std::vector<EnvRule>& later);

/// Whether these settings change a job's modules, and do not only say how to load them.
bool loads_or_purges(const Modules& modules);

/// `child` on top of `parent`. Module lists add up, and what describes the parent is not inherited.
Profile extend(const Profile& parent, const Profile& child);

}  // namespace gpuenv
