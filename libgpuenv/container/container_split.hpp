#pragma once

#include "env/active_profile.hpp"

namespace gpuenv {

/// Nothing that is brought in is on any search path of a container, so only the preload library leads to it.
inline constexpr const char* mount_directory = "/.gpuenv";
inline constexpr const char* preload_inside = "/.gpuenv/lib/libgpuenv_shadow.so";

/// What a profile offers a container, besides variables.
struct ContainerOffer {
    std::string net_plugin;  ///< Empty if there is none, as are the next two.
    std::string nccl;
    std::string required_network;
    std::string library_path;  ///< The job's LD_LIBRARY_PATH under the profile, where the plugin's needs are found.

    [[nodiscard]] bool is_empty() const { return net_plugin.empty() && nccl.empty(); }
};

struct ContainerSplit {
    Environment environment;  ///< The job's without its profile, and with the profile's plain settings.
    ContainerOffer offer;
    Environment bare;  ///< Without those settings.
};

/// A container gets no GPUENV_UNDO, which holds the host's paths. These variables hold only the settings that lead
/// from `bare` to `inside`, so that a job or a step that is started from there can take them off.
Environment settings_undo(const Environment& bare, const Environment& inside);
/// Takes those settings off, if `job` has any.
Environment without_container_settings(Environment job);

/// Whether a variable that the profile sets means the same inside any image.
bool is_plain_setting(const std::string& name, const Value& value, const ActiveProfile& active);

/// Splits the profile that `job` has, if any. It reads no file, so it also works inside the container.
ContainerSplit split_for_container(const Environment& job);

/// Takes away what a job inherits if it is submitted from a container: the profile's settings, and variables that
/// name that container's files.
Patch container_leftovers(const Environment& job);

std::string encode_offer(const ContainerOffer& offer);
std::optional<ContainerOffer> decode_offer(std::string_view text);

}  // namespace gpuenv
