#include "container/runtimes/container_libraries.hpp"

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "env/variables.h"
#include "profile/nccl_network.hpp"

namespace gpuenv::container {
namespace {

constexpr const char* nccl_inside = "/.gpuenv/nccl/libnccl.so.2";

}  // namespace

std::vector<NamedLibrary> ContainerLibraries::for_network() const {
    if (network.empty()) return {};
    std::vector<NamedLibrary> all = optional;
    all.insert(all.end(), network.begin(), network.end());
    return all;
}

std::vector<Mount> ContainerLibraries::mounts() const {
    std::vector<Mount> all;
    // A library that was linked by its absolute path gets that path here too.
    for (const auto& [name, file] : for_network()) all.push_back({file, Path(preload_inside).parent_path() / name});
    if (!nccl.empty()) all.push_back({resolved(nccl), nccl_inside});
    all.push_back({install_tree().preload, preload_inside});
    return all;
}

Environment ContainerLibraries::variables() const {
    Strings names;
    for (const NamedLibrary& library : for_network()) names.push_back(library.name);
    Environment all;
    assign(all, net_libraries_variable, list_of(names));
    if (!nccl.empty()) all[site_nccl_variable] = nccl_inside;
    if (!required_network.empty()) all[required_network_variable] = required_network;
    return all;
}

NetworkNeed network_need(const ContainerOffer& offer, const Environment& job) {
    if (offer.net_plugin.empty() || !has_several_nodes(job)) return NetworkNeed::none;
    if (!offer.required_network.empty()) return NetworkNeed::required;
    // One warning is enough for a step.
    return lookup(job, "SLURM_PROCID").value_or("0") == "0" ? NetworkNeed::wanted : NetworkNeed::none;
}

void do_without_network(NetworkNeed need, const std::string& cause) {
    if (need == NetworkNeed::required) {
        fail(
            "NCCL's network plugin cannot load in this container: {}; this job must use it, so change that, or "
            "set NCCL_NET=Socket to run over TCP",
            cause);
    }
    if (need == NetworkNeed::wanted)
        tell("warning: NCCL may use TCP, as its network plugin cannot load in this container: " + cause);
}

ContainerLibraries libraries_for(const ContainerOffer& offer, NetworkNeed need) {
    ContainerLibraries brought{.nccl = is_file(offer.nccl) ? offer.nccl : "",
                               .required_network = offer.required_network};
    if (offer.net_plugin.empty()) return brought;
    try {
        brought.network = plugin_libraries(offer.net_plugin, offer.library_path);
        brought.optional = opened_by_plugin(offer.net_plugin, offer.library_path);
    } catch (const Error& error) {
        do_without_network(need, error.what());
    }
    return brought;
}

}  // namespace gpuenv::container
