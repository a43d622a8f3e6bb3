// The state of a GPU's PCIe link.
#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

/// As in a GH200, whose PCIe link has one lane and carries no data.
bool is_joined_to_cpu_directly(const Board& gpu) {
    constexpr FieldId c2c_link_count{170, 0};
    return gpu.nvml.fields(gpu.handle, {c2c_link_count})[c2c_link_count] > 0;
}

}  // namespace

CheckOutcome check_pcie_width(const Board& gpu) {
    unsigned lanes = 0;
    unsigned most = 16;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetCurrPcieLinkWidth, gpu.handle, &lanes);
    gpu.nvml.can(gpu.nvml.nvmlDeviceGetMaxPcieLinkWidth, gpu.handle, &most);
    // Many healthy machines give a card half of its lanes.
    const bool is_narrow = 2 * lanes < most;
    if (is_narrow && is_joined_to_cpu_directly(gpu)) return {Status::skipped, "this GPU reaches its CPU over NVLink"};
    return {is_narrow ? Status::warned : Status::passed,
            fmt::format("the link has {}{} of {} lanes", is_narrow ? "only " : "", lanes, most),
            {{"pcie_lanes", lanes}}};
}

CheckOutcome check_pcie_replays(const Board& gpu) {
    unsigned replays = 0;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetPcieReplayCounter, gpu.handle, &replays);
    return {Status::passed, fmt::format("{} replays since the GPU was reset", replays), {{"replays", replays}}};
}

void add_pcie_state(const Nvml& nvml, nvmlDevice_t gpu, CheckOutcome& outcome) {
    unsigned lanes = 0;
    unsigned generation = 0;
    if (!nvml.can(nvml.nvmlDeviceGetCurrPcieLinkWidth, gpu, &lanes)) return;
    if (!nvml.can(nvml.nvmlDeviceGetCurrPcieLinkGeneration, gpu, &generation)) return;
    outcome.measures.insert({{"pcie_lanes", lanes}, {"pcie_generation", generation}});
    outcome.message += fmt::format(", over PCIe {} x{}", generation, lanes);
}

}  // namespace gpuenv::probe
