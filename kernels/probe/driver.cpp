#include "probe/driver.hpp"

#include <array>
#include <cstdlib>
#include <thread>

#include "base/files.hpp"
#include "health/history.hpp"
#include "probe/inventory.hpp"

namespace gpuenv::probe {
namespace {

using health::seconds_to_start_one_gpu;
using Scope = health::ProbeRequest::Scope;

constexpr const char* versions_differ = "the driver's libraries and its kernel module have different versions";

bool is_persistent(const Nvml& nvml, const FoundGpu& board) {
    nvmlEnableState_t mode = NVML_FEATURE_ENABLED;
    nvml.can(nvml.nvmlDeviceGetPersistenceMode, board.board, &mode);
    return mode == NVML_FEATURE_ENABLED;
}

std::string driver_version(const Nvml& nvml) {
    std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{"unknown"};
    nvml.can(nvml.nvmlSystemGetDriverVersion, version.data(), unsigned{version.size()});
    return version.data();
}

bool has_nvswitches() {
    return !matching_entries("/proc/driver/nvidia-nvswitch/devices", "*").empty();
}

nvmlGpuFabricState_t fabric_state(const Nvml& nvml, const FoundGpu& gpu) {
    nvmlGpuFabricInfo_t fabric{};
    return nvml.can(nvml.nvmlDeviceGetGpuFabricInfo, gpu.board, &fabric) ? fabric.state
                                                                         : NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
}

class DriverChecks {
public:
    DriverChecks(const health::ProbeRequest& request, Driver& driver) : request_(request), driver_(driver) {}

    CheckOutcome check_driver(const Progress& progress, const std::function<void()>& meanwhile) {
        open_nvml(progress);
        const Inventory& inventory = driver_.inventory;
        const bool chosen_here =
            request_.scope == Scope::listed ||
            (request_.scope == Scope::node && (!inventory.boards.empty() || request_.at_least > 0));
        if (chosen_here) {
            driver_.targets = select_gpus(request_, inventory);
            const std::string visible = choose_visible(driver_.targets);
            if (visible.empty()) return {Status::skipped, "none of the GPUs was found, so CUDA was not tested"};
            setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
            setenv("CUDA_VISIBLE_DEVICES", visible.c_str(), 1);
        }
        load_cuda(progress);
        const auto is_unknown = [](const FoundGpu& target) { return !target.problem && target.own == nullptr; };
        const bool nvml_has_all = chosen_here && driver_.nvml && !has_any(driver_.targets, is_unknown);
        if (nvml_has_all && !needs_cuda()) {
            is_left_to_nvml_ = true;
            return {Status::passed, versions() + "; CUDA was not started"};
        }
        progress.starting(driver_.seconds_to_start);
        const bool may_wait = may_wait_for_fabric();
        const bool is_early = may_wait && health::Moment::now().since_boot < health::seconds_to_start_fabric;
        // Slurm kills a health check after 60 s, of which the timeout takes 20.
        constexpr double seconds_for_fabric = 30;
        if (may_wait) progress.awaiting_fabric(std::max(driver_.seconds_to_start, is_early ? seconds_for_fabric : 0));
        // While the fabric starts, the passive checks would fail GPUs that are ready by the time CUDA is.
        if (nvml_has_all && !is_early) meanwhile();
        const std::vector<FoundGpu> from_cuda = start_cuda();
        if (chosen_here) match_with_cuda(driver_.targets, from_cuda);
        if (from_cuda.empty()) return {chosen_here ? Status::skipped : absence(), "CUDA shows no GPU"};
        if (!chosen_here) driver_.targets = keep_chosen(match_with_nvml(from_cuda, inventory), request_.chosen);
        cuda_works_ = true;
        driver_.version = versions();
        return {Status::passed, driver_.version};
    }

    /// CUDA cannot start without the module, and root's attempt loads it where it can be loaded.
    [[nodiscard]] CheckOutcome check_uvm() const {
        if (cuda_works_) return {Status::passed, "nvidia-uvm works"};
        if (is_left_to_nvml_ && is_dir("/sys/module/nvidia_uvm")) return {Status::passed, "nvidia-uvm is loaded"};
        if (is_left_to_nvml_) return {Status::skipped, "CUDA was not started"};
        if (is_dir("/sys/module/nvidia") && !is_dir("/sys/module/nvidia_uvm") && unexplained_) {
            return {absence(), "the kernel module nvidia-uvm is not loaded"};
        }
        return {Status::skipped, "CUDA did not start"};
    }

    [[nodiscard]] CheckOutcome check_present(const FoundGpu& target) const {
        if (target.problem) {
            CheckOutcome outcome = *target.problem;
            if (outcome.status == Status::failed) outcome.status = absence();
            return outcome;
        }
        if (target.own == nullptr && !cuda_works_) return {Status::skipped, "the driver check did not pass"};
        return {Status::passed, fmt::format("{} at {}", target.gpu.uuid, target.gpu.bus)};
    }

private:
    /// What it means that the driver or a GPU is not there.
    [[nodiscard]] Status absence() const {
        const bool node_has_gpus = request_.scope == Scope::node && !driver_.inventory.boards.empty();
        return request_.gpus_expected || node_has_gpus ? Status::failed : Status::skipped;
    }

    /// For a libcuda that is missing or a stub. Where the rest of the driver is there, jobs may well find the real one.
    [[nodiscard]] StopCheck without_libcuda(const std::string& error) const {
        if (!driver_.nvml && !is_dir("/proc/driver/nvidia") && !is_dir("/sys/module/nvidia")) return {absence(), error};
        return cannot_run(error +
                          "; the driver is loaded, so add the directory of its libcuda.so.1 to gate.library_path");
    }

    /// NVML is optional: jobs do not need it, so CUDA decides whether the driver works.
    void open_nvml(const Progress& progress) {
        // The kernel's list is exact. Slurm's count includes MIG slices, which do not start one by one.
        const std::size_t by_slurm =
            std::max(request_.numbering.devices.size(), static_cast<std::size_t>(request_.at_least));
        const Inventory from_kernel = list_from_kernel();
        const std::size_t by_kernel = from_kernel.boards.size();
        const std::size_t known_gpus = by_kernel > 0 ? by_kernel : std::min(by_slurm, health::usual_most_gpus);
        driver_.seconds_to_start = seconds_to_start_one_gpu * static_cast<double>(known_gpus);
        nvmlReturn_t started = NVML_SUCCESS;
        try {
            progress.loading_library();
            const Nvml& nvml = driver_.nvml.emplace(request_.library_path);
            progress.starting(driver_.seconds_to_start);
            started = nvml.nvmlInit();
            nvml.require(started, nvml.nvmlInit.name());
            driver_.inventory =
                list_with_nvml(nvml, [&] { progress.starting(known_gpus > 0 ? seconds_to_start_one_gpu : 0); });
            driver_.divided_boards = list_divided_boards(driver_.inventory, from_kernel);
            const auto asleep = std::ranges::count_if(driver_.inventory.boards,
                                                      [&](auto& board) { return !is_persistent(nvml, board); });
            driver_.seconds_to_start = seconds_to_start_one_gpu * static_cast<double>(asleep);
        } catch (const StopCheck& stop) {
            driver_.nvml.reset();
            driver_.why_no_nvml = std::string("NVML is not available: ") + stop.what();
            if (started == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
                throw StopCheck(Status::failed, fmt::format("{}: {}", versions_differ, stop.what()));
        }
    }

    /// False if starting CUDA could show nothing that the request asks for and that NVML cannot tell.
    [[nodiscard]] bool needs_cuda() const {
        int release = 0;
        if (request_.needs_context() || request_.starts_cuda ||
            driver_.cuda->cuDriverGetVersion(&release) != CUDA_SUCCESS)
            return true;
        // Root's attempt loads the module and makes its device.
        if (is_dir("/sys/module/nvidia") && !(is_dir("/sys/module/nvidia_uvm") && is_present("/dev/nvidia-uvm")))
            return true;
        const Nvml& nvml = *driver_.nvml;
        const std::string file = resolved(driver_.cuda->library.file()).filename();
        if (file != "libcuda.so.1" && file != "libcuda.so." + driver_version(nvml)) return true;
        // Before Hopper, only CUDA knows whether the fabric manager has set the switches up.
        const auto hides_its_fabric = [&](const FoundGpu& target) {
            return !request_.wants("fabric") || fabric_state(nvml, target) == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
        };
        return has_nvswitches() && has_any(driver_.targets, hides_its_fabric);
    }

    /// cuInit waits for the fabric manager, which looks like a hang. False if there is no fabric, or it is ready.
    [[nodiscard]] bool may_wait_for_fabric() const {
        bool is_ready = false;
        for (const FoundGpu& board : driver_.inventory.boards) {
            if (!driver_.nvml || board.problem || board.is_divided) continue;  // MIG suspends the registration.
            const nvmlGpuFabricState_t state = fabric_state(*driver_.nvml, board);
            if (state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED) continue;
            if (state != NVML_GPU_FABRIC_STATE_COMPLETED) return true;
            is_ready = true;
        }
        return !is_ready && has_nvswitches();
    }

    void load_cuda(const Progress& progress) {
        try {
            progress.loading_library();
            driver_.cuda.emplace(request_.library_path);
        } catch (const LibraryNotFound& stop) {
            throw without_libcuda(std::string("no CUDA driver: ") + stop.what());
        }
    }

    std::vector<FoundGpu> start_cuda() {
        const Cuda& cuda = *driver_.cuda;
        CUresult result = CUDA_SUCCESS;
        driver_.insist_unless_busy(driver_.targets, [&] {
            result = cuda.cuInit(0);
            if (result == CUDA_ERROR_DEVICE_UNAVAILABLE) cuda.require(result, cuda.cuInit.name());
        });
        if (result == CUDA_SUCCESS) return list_with_cuda(cuda);
        if (result == CUDA_ERROR_NO_DEVICE) return {};
        const auto because = [&](const std::string& cause) {
            return fmt::format("{}: cuInit gave {}", cause, cuda.describe(result));
        };
        switch (static_cast<int>(result)) {
            case CUDA_ERROR_STUB_LIBRARY: {
                const std::string error = because(cuda.library.file() + " is a stub for linking, not the driver");
                throw cuda.library.is_from_config() ? cannot_run(error, Status::warned) : without_libcuda(error);
            }
            case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
            case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
                throw StopCheck(Status::failed, because(versions_differ));
            case CUDA_ERROR_SYSTEM_NOT_READY:
            case fabric_not_ready_error:
                throw StopCheck(Status::failed, because("the fabric manager is not running"), Reason::fabric_not_ready);
            case CUDA_ERROR_OUT_OF_MEMORY:
            case CUDA_ERROR_MPS_CONNECTION_FAILED:
            case CUDA_ERROR_MPS_RPC_FAILURE:
            case CUDA_ERROR_MPS_SERVER_NOT_READY:
                throw cannot_run(because("the GPU or the host is busy"));
            default:
                unexplained_ = true;
                throw StopCheck(Status::failed, because("the driver does not start"));
        }
    }

    [[nodiscard]] std::string versions() const {
        int cuda = 0;
        driver_.cuda->must(driver_.cuda->cuDriverGetVersion, &cuda);
        return fmt::format("version {}, for CUDA {}.{} ({})", driver_.nvml ? driver_version(*driver_.nvml) : "unknown",
                           cuda / 1000, cuda % 1000 / 10, driver_.cuda->library.file());
    }

    const health::ProbeRequest& request_;
    Driver& driver_;
    bool cuda_works_ = false;
    bool is_left_to_nvml_ = false;
    bool unexplained_ = false;
};

/// Nothing if a GPU is lost or hidden, since the list then says nothing about which GPUs have left the node.
std::optional<Strings> every_uuid(const Inventory& inventory) {
    if (inventory.boards.empty() || inventory.boards.size() < list_from_kernel().boards.size()) return std::nullopt;
    Strings uuids;
    for (const auto* gpus : {&inventory.boards, &inventory.slices}) {
        for (const FoundGpu& found : *gpus) {
            if (found.problem) return std::nullopt;
            uuids.push_back(found.gpu.uuid);
        }
    }
    return uuids;
}

}  // namespace

Board Driver::board_of(const FoundGpu& target) const {
    if (!nvml) throw cannot_run(why_no_nvml);
    if (target.own == nullptr) throw cannot_run("NVML does not list this GPU");
    Board board{
        .nvml = *nvml, .handle = target.board, .is_divided = target.is_divided, .divided_boards = divided_boards};
    for (const FoundGpu& other : inventory.boards) {
        const bool is_alike =
            !other.problem && !other.is_divided && !target.is_divided && other.gpu.name == target.gpu.name;
        if (is_alike && other.board != target.board) board.siblings.push_back(other.board);
    }
    return board;
}

void Driver::insist_unless_busy(const std::vector<FoundGpu>& gpus, const std::function<void()>& work) const {
    const auto may_be_held = [&](const FoundGpu& gpu) {
        try {
            return !processes_on(board_of(gpu).nvml, gpu.own).empty();
        } catch (const StopCheck&) {
            return true;
        }
    };
    // A process that is ending leaves NVML's list before it lets go of the GPU.
    for (int attempt = 1;; ++attempt) {
        try {
            return work();
        } catch (const GpuUnavailable& error) {
            if (gpus.empty() || has_any(gpus, may_be_held)) throw;
            if (attempt == 15) throw error.with_no_process();
            std::this_thread::sleep_for(std::chrono::milliseconds(200));
        }
    }
}

void list_gpus(const health::ProbeRequest& request, Reporter& reporter) {
    const Nvml nvml(request.library_path);
    nvml.must(nvml.nvmlInit);
    for (FoundGpu& board : list_with_nvml(nvml).boards) {
        int major = 0;
        int minor = 0;
        if (!nvml.can(nvml.nvmlDeviceGetCudaComputeCapability, board.board, &major, &minor)) continue;
        board.gpu.arch = major * 10 + minor;
        board.gpu.driver = driver_version(nvml);
        reporter.send({Event::Kind::gpu, board.gpu});
    }
}

void open_driver(const health::ProbeRequest& request, Reporter& reporter, Driver& driver,
                 const std::function<void()>& meanwhile) {
    DriverChecks checks(request, driver);
    const auto announce_first = [&] {
        for (const FoundGpu& target : driver.targets) reporter.send({Event::Kind::gpu, target.gpu});
        meanwhile();
    };
    const CheckOutcome opened = reporter.run(
        "driver", {}, [&](const Progress& progress) { return checks.check_driver(progress, announce_first); });
    if (opened.status != Status::passed) driver.cuda.reset();
    for (const FoundGpu& board : driver.inventory.boards) {
        if (!board.problem) reporter.send({Event::Kind::board, board.gpu});
    }
    if (const auto uuids = every_uuid(driver.inventory))
        reporter.send({.kind = Event::Kind::inventory, .uuids = *uuids});
    reporter.report("uvm", {}, checks.check_uvm());
    for (FoundGpu& target : driver.targets) {
        if (driver.nvml) target.gpu.driver = driver_version(*driver.nvml);
        if (driver.nvml && target.board != nullptr) read_nameplate(*driver.nvml, target);
        reporter.send({Event::Kind::gpu, target.gpu});
        reporter.report("present", {target.gpu.label}, checks.check_present(target));
    }
}

}  // namespace gpuenv::probe
