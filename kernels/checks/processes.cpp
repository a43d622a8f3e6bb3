// Who uses a GPU.
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

using ProcessLister = Function<Nvml::ListProcesses>;

nvmlReturn_t add_processes(const ProcessLister& newer, const ProcessLister& older, nvmlDevice_t gpu,
                           std::set<unsigned>& ids) {
    if (!newer && !older) return NVML_ERROR_FUNCTION_NOT_FOUND;
    // The entries' size differed in one release of the driver, so there is room to spare.
    std::vector<nvmlProcessInfo_v2_t> entries(2048);
    unsigned count = 1024;
    const nvmlReturn_t result = (newer ? newer : older)(gpu, &count, entries.data());
    if (result != NVML_SUCCESS && result != NVML_ERROR_INSUFFICIENT_SIZE) return result;
    for (unsigned i = 0; i < std::min(count, 1024U); ++i) ids.insert(entries[i].pid);
    return NVML_SUCCESS;
}

/// It idles on the GPUs of a visualization node all the time, so waiting for it would leave them unchecked for ever.
bool is_display_server(unsigned process) {
    constexpr uid_t first_user = 1000;
    const Path directory = fmt::format("/proc/{}", process);
    struct stat owner{};
    return stat(directory.c_str(), &owner) == 0 && owner.st_uid < first_user &&
           contains(Strings{"Xorg", "X", "Xwayland", "gnome-shell"}, trimmed(read_if_possible(directory / "comm")));
}

}  // namespace

std::set<unsigned> processes_on(const Nvml& nvml, nvmlDevice_t gpu) {
    std::set<unsigned> ids;
    nvml.require(add_processes(nvml.nvmlDeviceGetComputeRunningProcesses_v3,
                               nvml.nvmlDeviceGetComputeRunningProcesses_v2, gpu, ids),
                 "listing the processes");
    // A GPU without graphics, such as a MIG slice, refuses this.
    add_processes(nvml.nvmlDeviceGetGraphicsRunningProcesses_v3, nvml.nvmlDeviceGetGraphicsRunningProcesses_v2, gpu,
                  ids);
    return ids;
}

CheckOutcome check_processes(const Nvml& nvml, nvmlDevice_t gpu, int caller) {
    std::set<unsigned> ids = processes_on(nvml, gpu);
    ids.erase(static_cast<unsigned>(caller));
    std::erase_if(ids, is_display_server);
    if (ids.empty()) return {Status::passed, "no other process uses the GPU"};
    return {Status::warned, excerpt(fmt::format("in use by process {}", fmt::join(ids, ", ")), 100)};
}

}  // namespace gpuenv::probe
