#include "probe/driver.hpp"

#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "probe/selection.hpp"

namespace gpuenv::probe {
namespace {

using Scope = health::ProbeRequest::Scope;

constexpr const char* versions_differ = "the driver's libraries and its kernel module have different versions";

std::string driver_version(const Nvml& nvml) {
    std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{"unknown"};
    nvml.can(nvml.nvmlSystemGetDriverVersion, version.data(), unsigned{version.size()});
    return version.data();
}

class DriverChecks {
public:
    DriverChecks(const health::ProbeRequest& request, Driver& driver) : request_(request), driver_(driver) {}

    CheckOutcome check_driver(const Progress& progress) {
        const Inventory inventory = open_nvml();
        progress("");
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
        const std::vector<FoundGpu> from_cuda = open_cuda();
        if (chosen_here) match_with_cuda(driver_.targets, from_cuda);
        if (!chosen_here) driver_.targets = match_with_nvml(from_cuda, inventory);
        if (from_cuda.empty()) return {chosen_here ? Status::skipped : absence(), "CUDA shows no GPU"};
        cuda_works_ = true;
        return {Status::passed, versions()};
    }

    /// CUDA cannot start without the module, and root's attempt loads it where it can be loaded.
    [[nodiscard]] CheckOutcome check_uvm() const {
        if (cuda_works_) return {Status::passed, "nvidia-uvm works"};
        if (is_dir("/sys/module/nvidia") && !is_dir("/sys/module/nvidia_uvm") && unexplained_) {
            return {absence(), "the kernel module nvidia-uvm is not loaded"};
        }
        return {Status::skipped, "CUDA did not start"};
    }

    [[nodiscard]] CheckOutcome check_present(const FoundGpu& target) const {
        if (!target.problem.empty()) return {absence(), target.problem};
        if (target.own == nullptr && !cuda_works_) return {Status::skipped, "the driver check did not pass"};
        return {Status::passed, fmt::format("{} at {}", target.gpu.uuid, target.gpu.bus)};
    }

private:
    /// What it means that the driver or a GPU is not there.
    [[nodiscard]] Status absence() const { return request_.gpus_expected ? Status::failed : Status::skipped; }

    /// NVML is optional: jobs do not need it, so CUDA decides whether the driver works.
    Inventory open_nvml() {
        nvmlReturn_t started = NVML_SUCCESS;
        try {
            const Nvml& nvml = driver_.nvml.emplace(request_.library_path);
            started = nvml.nvmlInit();
            nvml.require(started, nvml.nvmlInit.name());
            return list_with_nvml(nvml);
        } catch (const StopCheck& stop) {
            driver_.nvml.reset();
            driver_.why_no_nvml = std::string("NVML is not available: ") + stop.what();
            if (started != NVML_ERROR_LIB_RM_VERSION_MISMATCH) return {};
            throw StopCheck(Status::failed, fmt::format("{}: {}", versions_differ, stop.what()));
        }
    }

    std::vector<FoundGpu> open_cuda() {
        try {
            driver_.cuda.emplace(request_.library_path);
        } catch (const StopCheck& stop) {
            throw StopCheck(stop.status() == Status::skipped ? absence() : stop.status(),
                            std::string("no CUDA driver: ") + stop.what());
        }
        const Cuda& cuda = *driver_.cuda;
        const CUresult result = cuda.cuInit(0);
        if (result == CUDA_SUCCESS) return list_with_cuda(cuda);
        if (result == CUDA_ERROR_NO_DEVICE) return {};
        const auto stop = [&](Status status, const std::string& cause, Fault fault = Fault::other) {
            return StopCheck(status, fmt::format("{}: cuInit gave {}", cause, cuda.describe(result)), fault);
        };
        switch (result) {
            case CUDA_ERROR_STUB_LIBRARY:
                throw stop(cuda.library.is_from_config() ? Status::warned : absence(),
                           cuda.library.file() + " is a stub for linking, not the driver");
            case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
            case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
                throw stop(Status::failed, versions_differ);
            case CUDA_ERROR_SYSTEM_NOT_READY:
                throw stop(Status::failed, "the fabric manager is not running", Fault::fabric_not_ready);
            case CUDA_ERROR_OUT_OF_MEMORY:
            case CUDA_ERROR_DEVICE_UNAVAILABLE:
            case CUDA_ERROR_MPS_CONNECTION_FAILED:
            case CUDA_ERROR_MPS_RPC_FAILURE:
            case CUDA_ERROR_MPS_SERVER_NOT_READY:
                throw stop(Status::skipped, "the GPU or the host is busy");
            default:
                unexplained_ = true;
                throw stop(Status::failed, "the driver does not start");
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
    bool unexplained_ = false;
};

}  // namespace

void list_gpus(const health::ProbeRequest& request, Reporter& reporter) {
    const Nvml nvml(request.library_path);
    nvml.must(nvml.nvmlInit);
    for (FoundGpu& board : list_with_nvml(nvml).boards) {
        int major = 0;
        int minor = 0;
        if (!nvml.can(nvml.nvmlDeviceGetCudaComputeCapability, board.board, &major, &minor)) continue;
        board.gpu.arch = major * 10 + minor;
        board.gpu.driver = driver_version(nvml);
        reporter.announce(board.gpu);
    }
}

void open_driver(const health::ProbeRequest& request, Reporter& reporter, Driver& driver) {
    DriverChecks checks(request, driver);
    const CheckOutcome opened =
        reporter.run("driver", "", [&](const Progress& progress) { return checks.check_driver(progress); });
    if (opened.status != Status::passed) driver.cuda.reset();
    reporter.report("uvm", "", checks.check_uvm());
    for (const FoundGpu& target : driver.targets) {
        reporter.announce(target.gpu);
        reporter.report("present", target.gpu.label, checks.check_present(target));
    }
}

}  // namespace gpuenv::probe
