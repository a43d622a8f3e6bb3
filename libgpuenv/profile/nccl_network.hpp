#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/active_profile.hpp"
#include "env/env_builder.hpp"

namespace gpuenv {

inline constexpr const char* network_variable = "NCCL_NET";
inline constexpr const char* net_plugin_variable = "NCCL_NET_PLUGIN";

/// NCCL's network plugin at `path`, which is an install prefix, a library directory or the file.
std::optional<Path> find_net_plugin(const Path& path);

/// Makes NCCL open `plugin`. False if the job has chosen another, which stays.
bool use_net_plugin(const Path& plugin, EnvBuilder& builder);

/// Of the whole job, since one-node steps may talk to each other.
bool has_several_nodes(const Environment& job);

/// For a step of a job of several nodes, whose script has overwritten LD_LIBRARY_PATH.
void keep_net_plugin_findable(const ActiveProfile& active, Environment& job);

/// Stops NCCL from using any network but `name`. False in a job of one node, where that network may be absent, and in
/// one that has chosen another.
bool require_network(const std::string& name, EnvBuilder& builder);

/// Whether the job still depends on the network that its profile requires.
bool is_network_required(const ActiveProfile& active, const Environment& job);

/// Throws if the job depends on a plugin that cannot load on this node.
void check_required_network(const ActiveProfile& active, const Environment& job);

}  // namespace gpuenv
