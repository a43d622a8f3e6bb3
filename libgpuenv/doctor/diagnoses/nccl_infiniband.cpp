// NCCL's own InfiniBand code, where a setting turns it off or libibverbs does not load.
#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

#include "doctor/diagnoses/nccl_network.hpp"

namespace gpuenv::doctor {
namespace {

/// As NCCL reads a number: "true" is 0, and "1 # why" is 1.
bool is_turned_on(const NcclSetting& setting) {
    errno = 0;
    return std::strtoll(setting.found.value, nullptr, 0) != 0 && errno == 0;
}

/// What follows if NCCL has neither a plugin nor its own InfiniBand code.
struct Fallback {
    Severity severity;
    std::string consequence;
};

/// Only this machine's InfiniBand is sure to be lost. A partition may have another network, and a site may avoid RoCE.
Fallback fallback_on(const RdmaPorts& ports, const GpuTarget& target) {
    if (!ports.infiniband.empty() && !target.is_partition) {
        return {Severity::warning,
                fmt::format("NCCL will fall back to TCP sockets, although this machine has InfiniBand ({})",
                            ports.infiniband.front())};
    }
    return {Severity::note, "If the GPU nodes use InfiniBand or RoCE, NCCL will fall back to TCP sockets"};
}

}  // namespace

void check_infiniband(const NcclProcess& process, const GpuTarget& target, Findings& findings) {
    const NcclSetting& network = process.network;
    const bool is_required = equal_ignoring_case(network.value(), "IB");
    if (!is_required && (!network.value().empty() || process.plugin.kind == PluginOutcome::Kind::usable)) return;

    const RdmaPorts ports = active_rdma_ports();
    const bool is_gpu_node = !target.gpu_name.empty();
    const Fallback fallback = is_required
                                  ? Fallback{Severity::error, "NCCL will fail to start, because of " + network.shown()}
                                  : fallback_on(ports, target);

    if (const NcclSetting disable = process.setting("NCCL_IB_DISABLE"); is_turned_on(disable)) {
        if (is_gpu_node && !ports.has_any && !is_required) return;
        findings.add(
            {Cause::Kind::nccl_setting, disable.name},
            {.id = "nccl-ib-disabled",
             .severity = fallback.severity,
             .message = fmt::format("{} turns InfiniBand and RoCE off. {}", disable.shown(), fallback.consequence),
             .fix = disable.how_to_remove(),
             .is_about_network = true});
        return;
    }

    if (!ports.has_any && !is_required) return;
    const OpenedLibrary verbs = process.open_verbs();
    if (!verbs.libraries.empty()) return;
    // The library belongs to the node's system, and a login node may have no need for it.
    const bool is_sure = is_gpu_node || (ports.has_any && !target.is_partition);
    const Fallback result =
        is_sure ? fallback
                : Fallback{Severity::note, "If the GPU nodes are the same, NCCL cannot use InfiniBand or RoCE"};
    findings.add(
        {Cause::Kind::missing_library, "libibverbs.so.1"},
        {.id = "nccl-no-libibverbs",
         .severity = result.severity,
         .message = fmt::format("NCCL cannot load libibverbs.so.1 on this machine: {}. {}",
                                verbs.is_absent ? "it is not found" : verbs.why_it_fails(), result.consequence),
         .fix = "ask the admin to install libibverbs (rdma-core); in a container, install it in the image",
         .is_about_network = true});
}

}  // namespace gpuenv::doctor
