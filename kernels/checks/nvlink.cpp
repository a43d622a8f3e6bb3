// A GPU's NVLinks, and the fabric of NVSwitches that they lead to.
#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

// NVML_NVLINK_MAX_LINKS, in CUDA 12.9 and in 13.5. The driver may be newer than the headers.
constexpr unsigned most_links_until_blackwell = 18;
constexpr unsigned most_links = 36;

struct LinkCount {
    unsigned all = 0;
    std::vector<unsigned> up;
};

LinkCount count_links(const Nvml& nvml, nvmlDevice_t gpu) {
    LinkCount count;
    for (unsigned link = 0; link < most_links; ++link) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        if (!nvml.has(nvml.nvmlDeviceGetNvLinkState, gpu, link, &state)) continue;
        ++count.all;
        if (state == NVML_FEATURE_ENABLED) count.up.push_back(link);
    }
    return count;
}

double links_up(const Nvml& nvml, nvmlDevice_t gpu) {
    return static_cast<double>(count_links(nvml, gpu).up.size());
}

constexpr const char* switches = "switches";

/// How many of these links lead to each PCI address, or to `switches`. NVML tells that only of a link that is up.
std::map<std::string, double> far_ends(const Nvml& nvml, nvmlDevice_t gpu, const std::vector<unsigned>& links) {
    std::map<std::string, double> ends;
    for (const unsigned link : links) {
        nvmlIntNvLinkDeviceType_t type = NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
        nvml.can(nvml.nvmlDeviceGetNvLinkRemoteDeviceType, gpu, link, &type);
        // A GPU on switches has no other links, so that one call is enough.
        if (type == NVML_NVLINK_DEVICE_TYPE_SWITCH) return {{switches, static_cast<double>(links.size())}};
        nvmlPciInfo_t pci{};
        if (nvml.can(nvml.nvmlDeviceGetNvLinkRemotePciInfo, gpu, link, &pci)) ++ends[short_bus(pci.busId)];
    }
    return ends;
}

double is_on_switches(const Nvml& nvml, nvmlDevice_t gpu) {
    return far_ends(nvml, gpu, count_links(nvml, gpu).up).contains(switches) ? 1 : 0;
}

/// One kind of error, with the numbers of NVML's fields for it. Each generation of GPU has only one of the three.
struct LinkError {
    const char* measure;
    unsigned of_all_links;     ///< Up to Ampere.
    unsigned of_one_link;      ///< Hopper.
    unsigned of_one_new_link;  ///< Blackwell, which has no replays.
};

constexpr std::array<LinkError, 3> link_errors{
    {{"crc_errors", 38, 163, 208}, {"replays", 52, 161, 0}, {"recoveries", 59, 162, 215}}};

double is_registered(const Nvml& nvml, nvmlDevice_t gpu) {
    nvmlGpuFabricInfo_t fabric{};
    nvml.must(nvml.nvmlDeviceGetGpuFabricInfo, gpu, &fabric);
    if (fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED && fabric.status == NVML_SUCCESS) return 1;
    throw StopCheck(Status::skipped, "it is not registered");  // So that one registered sibling is enough.
}

constexpr int nvml_not_ready = 27;  // NVML_ERROR_NOT_READY, which older headers lack.
constexpr const char* on_no_fabric = "this GPU is on no NVSwitch fabric";

}  // namespace

CheckOutcome check_nvlink(const Board& gpu) {
    const auto [all, links] = count_links(gpu.nvml, gpu.handle);
    if (gpu.is_divided && links.empty()) return {Status::skipped, "no link is up in MIG mode"};
    const auto up = static_cast<unsigned>(links.size());
    CheckOutcome outcome{Status::warned, fmt::format("{} of {} links are up", up, all), {{"links", up}}};
    const auto ends = far_ends(gpu.nvml, gpu.handle, links);
    for (const auto& [end, count] : ends) outcome.measures[health::links_to + end] = count;
    // MIG takes a GPU's links down, and with them their far ends. Only the history can tell which links those were.
    const bool may_lack_neighbour =
        !gpu.divided_boards.empty() && !ends.contains(switches) && gpu.among_siblings(is_on_switches).value_or(0) == 0;
    if (may_lack_neighbour) {
        for (const std::string& bus : gpu.divided_boards) outcome.measures[health::mig_on + bus] = 1;
    }
    // A card may have no bridge, or too few, so only the GPU's history can make a link that is down a failure.
    if (const auto others = up < all && !may_lack_neighbour ? gpu.among_siblings(links_up) : std::nullopt;
        up < others) {
        outcome.message = fmt::format("{} links are up, but the other GPUs of this model have {:g}", up, *others);
    } else if (up < all && up % 2 == 1) {
        outcome.message += ", but bridges and switches connect an even number";
    } else if (up == 0) {
        outcome.status = Status::skipped;
        outcome.message = all == 0 ? "this GPU has no NVLink" : "no link is connected";
    } else {
        outcome.status = Status::passed;
    }
    return outcome;
}

CheckOutcome check_nvlink_errors(const Board& gpu) {
    CheckOutcome outcome{Status::passed, ""};
    double total = 0;
    // An older driver is not asked for the fields of links that it cannot have.
    const bool has_many = count_links(gpu.nvml, gpu.handle).all > most_links_until_blackwell;
    const unsigned links = has_many ? most_links : most_links_until_blackwell;
    for (const LinkError& kind : link_errors) {
        for (const unsigned field : {kind.of_one_link, kind.of_one_new_link, kind.of_all_links}) {
            if (field == 0 || outcome.measures.contains(kind.measure)) continue;
            std::vector<FieldId> wanted;
            for (unsigned link = 0; link < (field == kind.of_all_links ? 1 : links); ++link)
                wanted.emplace_back(field, link);
            for (const auto& [id, count] : gpu.nvml.fields(gpu.handle, wanted)) {
                outcome.measures[kind.measure] += count;
                total += count;
            }
        }
    }
    if (outcome.measures.empty()) return {Status::skipped, not_reported};
    outcome.message = fmt::format("{:.0f} errors since the GPU was reset", total);
    return outcome;
}

CheckOutcome check_fabric(const Board& gpu) {
    nvmlGpuFabricInfo_t fabric{};
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetGpuFabricInfo, gpu.handle, &fabric);
    if (fabric.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED) return {Status::skipped, on_no_fabric};
    if (fabric.state != NVML_GPU_FABRIC_STATE_COMPLETED)
        return {.status = Status::failed,
                .message = "the GPU has not registered with the fabric manager",
                .cause = Reason::fabric_not_ready};
    if (fabric.status == NVML_SUCCESS)
        return {Status::passed, "registered with the fabric manager", {{"registered", 1}}};
    if (fabric.status != NVML_ERROR_NOT_SUPPORTED)
        return {.status = Status::failed,
                .message = "registering with the fabric gave " + gpu.nvml.describe(fabric.status),
                .cause = fabric.status == nvml_not_ready ? Reason::fabric_not_ready : Reason::may_be_shared};
    // The driver says this of a degraded GPU, but also on some healthy machines.
    if (gpu.among_siblings(is_registered))
        return {Status::failed, "the GPU is left out of the fabric, but other GPUs of this model are registered"};
    return {Status::skipped, on_no_fabric, {{"registered", 0}}};
}

CheckOutcome check_fabric_health(const Board& gpu) {
    FabricHealth fabric;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetGpuFabricInfoV, gpu.handle, &fabric);
    if (fabric.registration.state != NVML_GPU_FABRIC_STATE_COMPLETED || fabric.registration.status != NVML_SUCCESS)
        return {Status::skipped, on_no_fabric};
    if (fabric.mask == 0) return {Status::skipped, not_reported};
    // Four conditions of two bits, in which 1 is "true". Then four bits for the configuration, in which 1 is "correct".
    const auto holds = [&](unsigned shift) { return (fabric.mask >> shift & 3U) == 1; };
    if (holds(4)) return {Status::failed, "the fabric reports an unhealthy route"};
    if (const unsigned mistake = fabric.mask >> 8U & 15U; mistake > 1)
        return {.status = Status::failed,
                .message = fmt::format("the fabric reports an incorrect configuration (code {})", mistake),
                .cause = Reason::fabric_not_ready};
    // Jobs still run in these states, which pass or which a whole rack shares.
    if (holds(0)) return {Status::warned, "the fabric reports degraded bandwidth"};
    if (holds(2)) return {Status::warned, "the fabric is recovering a route"};
    if (holds(6)) return {Status::warned, "the fabric is recovering from an access timeout"};
    return {Status::passed, "the fabric reports no problem"};
}

bool are_joined_by_nvlink(const Nvml& nvml, nvmlDevice_t from, nvmlDevice_t to) {
    nvmlGpuP2PStatus_t status = NVML_P2P_STATUS_UNKNOWN;
    return nvml.can(nvml.nvmlDeviceGetP2PStatus, from, to, NVML_P2P_CAPS_INDEX_NVLINK, &status) &&
           status == NVML_P2P_STATUS_OK;
}

}  // namespace gpuenv::probe
