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

std::set<unsigned> graphics_processes_on(const Nvml& nvml, nvmlDevice_t gpu) {
    std::set<unsigned> ids;
    // A GPU without graphics, such as a MIG slice, refuses this.
    add_processes(nvml.nvmlDeviceGetGraphicsRunningProcesses_v3, nvml.nvmlDeviceGetGraphicsRunningProcesses_v2, gpu,
                  ids);
    return ids;
}

bool is_display_server(const Nvml& nvml, unsigned process) {
    std::array<char, 256> name{};
    return nvml.can(nvml.nvmlSystemGetProcessName, process, name.data(), unsigned{name.size() - 1}) &&
           contains(Strings{"Xorg", "X", "Xwayland", "gnome-shell", "kwin_wayland"},
                    Path(name.data()).filename().native());
}

bool is_of_system_account(unsigned process) {
    constexpr uid_t first_user = 1000;
    struct stat owner{};
    return stat(fmt::format("/proc/{}", process).c_str(), &owner) == 0 && owner.st_uid < first_user;
}

}  // namespace

std::set<unsigned> processes_on(const Nvml& nvml, nvmlDevice_t gpu) {
    std::set<unsigned> ids = graphics_processes_on(nvml, gpu);
    nvml.require(add_processes(nvml.nvmlDeviceGetComputeRunningProcesses_v3,
                               nvml.nvmlDeviceGetComputeRunningProcesses_v2, gpu, ids),
                 "listing the processes");
    return ids;
}

CheckOutcome check_processes(const Nvml& nvml, nvmlDevice_t gpu, int caller) {
    std::set<unsigned> ids = processes_on(nvml, gpu);
    ids.erase(static_cast<unsigned>(caller));
    // The machine's own display server idles on its GPUs all the time, and would leave them unchecked for ever.
    std::erase_if(ids, [&](unsigned id) { return is_of_system_account(id) && is_display_server(nvml, id); });
    if (ids.empty()) return {Status::passed, "no other process uses the GPU"};
    const std::map<std::string, double> count{{"processes", static_cast<double>(ids.size())}};
    const std::set<unsigned> graphics = graphics_processes_on(nvml, gpu);
    // Nobody should be told to kill someone's desktop.
    if (std::ranges::includes(graphics, ids) &&
        has_any(graphics, [&](unsigned id) { return is_display_server(nvml, id); }))
        return {Status::skipped, "a desktop session uses the GPU", count};
    return {Status::warned, excerpt(fmt::format("in use by process {}", fmt::join(ids, ", ")), 100), count};
}

}  // namespace gpuenv::probe
