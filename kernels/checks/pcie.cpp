// The state of a GPU's PCIe link.
#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

/// Data centre GPUs stay in P0 when idle. A GeForce card computes in P2, and rests in P8.
bool is_at_full_power(const Board& gpu) {
    nvmlPstates_t state = NVML_PSTATE_UNKNOWN;
    return gpu.nvml.can(gpu.nvml.nvmlDeviceGetPerformanceState, gpu.handle, &state) && state <= NVML_PSTATE_2;
}

CheckOutcome judge_width(const Board& gpu, bool is_under_load) {
    unsigned lanes = 0;
    unsigned most = 16;
    const bool was_at_full_power = is_under_load || is_at_full_power(gpu);
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetCurrPcieLinkWidth, gpu.handle, &lanes);
    gpu.nvml.can(gpu.nvml.nvmlDeviceGetMaxPcieLinkWidth, gpu.handle, &most);
    // A GPU that saves power may turn lanes off. Its state is read twice, because it can change at any time.
    if (lanes < most && !is_under_load && !(was_at_full_power && is_at_full_power(gpu)))
        return {Status::skipped,
                fmt::format("the link has {} of {} lanes, but the GPU may be saving power", lanes, most)};
    // Many healthy machines give a card half of its lanes.
    const bool is_narrow = 2 * lanes < most;
    // A GH200's PCIe link has one lane and carries no data.
    if (is_narrow && gpu.is_joined_to_cpu()) return {Status::skipped, "this GPU reaches its CPU over NVLink"};
    return {is_narrow ? Status::warned : Status::passed,
            fmt::format("the link has {}{} of {} lanes", is_narrow ? "only " : "", lanes, most),
            {{"pcie_lanes", lanes}}};
}

}  // namespace

CheckOutcome check_pcie_width(const Board& gpu) {
    return judge_width(gpu, false);
}

CheckOutcome check_pcie_width_under_load(const Board& gpu) {
    return judge_width(gpu, true);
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

NearGpu::NearGpu(const Nvml& nvml, nvmlDevice_t gpu) {
    cpu_set_t near{};
    cpu_set_t before{};
    constexpr unsigned longs = sizeof near / sizeof(unsigned long);
    if (!nvml.can(nvml.nvmlDeviceGetCpuAffinity, gpu, longs, reinterpret_cast<unsigned long*>(&near))) return;
    if (CPU_COUNT(&near) == 0 || sched_getaffinity(0, sizeof before, &before) != 0) return;
    before_ = before;
    is_refused_ = sched_setaffinity(0, sizeof near, &near) != 0;
}

NearGpu::~NearGpu() {
    if (before_) sched_setaffinity(0, sizeof *before_, &*before_);
}

}  // namespace gpuenv::probe
