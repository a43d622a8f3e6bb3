#pragma once

#include "container/container_split.hpp"
#include "container/runtimes/plugin_libraries.hpp"

namespace gpuenv::container {

/// glibc's loader preloads the libraries in this file whatever LD_PRELOAD is, and musl's ignores it.
inline constexpr const char* preload_list_inside = "/etc/ld.so.preload";

struct Mount {
    Path source;
    Path target;
};

/// The host's files that go into one container.
struct ContainerLibraries {
    std::vector<NamedLibrary> network{};   ///< Empty, or the plugin last.
    std::vector<NamedLibrary> optional{};  ///< What the plugin may open by itself. It does without some of these.
    std::string nccl;
    std::string required_network;

    [[nodiscard]] bool is_empty() const { return network.empty() && nccl.empty(); }
    /// `optional` and then `network`. Empty if there is no plugin.
    [[nodiscard]] std::vector<NamedLibrary> for_network() const;
    /// The preload library comes last.
    [[nodiscard]] std::vector<Mount> mounts() const;
    /// What the preload library needs to know there.
    [[nodiscard]] Environment variables() const;
};

/// How much it matters if the network plugin does not get in.
enum class NetworkNeed { none, wanted, required };
NetworkNeed network_need(const ContainerOffer& offer, const Environment& job);

/// Throws if the network is required, and warns if it is wanted.
void do_without_network(NetworkNeed need, const std::string& cause);

ContainerLibraries libraries_for(const ContainerOffer& offer, NetworkNeed need);

}  // namespace gpuenv::container
