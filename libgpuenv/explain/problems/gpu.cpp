#include "explain/line_facts.hpp"
#include "health/xid.hpp"

namespace gpuenv::explain {
namespace {

bool is_hardware_xid(const MatchedLine& line) {
    const auto xid = health::parse_xid(line.text.substr(line.start));
    return xid && xid->origin == health::Xid::Origin::hardware;
}

// clang-format off
constexpr std::array gpu_table{
    Problem{"gpu-ecc", Blame::gpu,
        "A GPU's memory has an error that ECC could not correct.",
        "Tell the admin which node it was. Submit the job again with --exclude=NODE.",
        {{{Role::cause, R"(
            uncorrectable ECC error
            ECC_UNCORRECTABLE
            cudaErrorECCUncorrectable
            uncorrectable double bit error
        )"}}}},
    Problem{"gpu-lost", Blame::gpu,
        "A GPU has failed, or no longer answers the driver.",
        "Tell the admin which node it was. Submit the job again with --exclude=NODE.",
        {{{Role::cause, R"(
            fallen off the bus
            GPU is lost
            GPU_IS_LOST
            NVMLError_GpuIsLost
            GPU requires reset
            Unable to determine the device handle for
            RmInitAdapter failed
            nvmlDeviceGetHandleBy*failed: Unknown Error
        )"}, {Role::cause, R"(
            NVRM: Xid (
        )", is_hardware_xid}}}},
    Problem{"gpu-fabric", Blame::gpu,
        "NVLink or its fabric manager does not work on a node.",
        "Tell the admin which node it was. Submit the job again with --exclude=NODE.",
        {{{Role::lasting, R"(
            CUDA initialization:*Error 802:
            cuInit*SYSTEM_NOT_READY
            failed to initialize CUDA: system not yet initialized
        )"}, {Role::cause, R"(
            uncorrectable NVLink error
            NVLINK_UNCORRECTABLE
            cudaErrorNvlinkUncorrectable
            system not yet initialized
            CUDA_ERROR_SYSTEM_NOT_READY
            cudaErrorSystemNotReady
            Failed to bind NVLink SHARP
            SXid (*, Fatal,
        )"}, {Role::likely, R"(
            Invalid access of peer GPU memory over nvlink
            nvls.cc:*NCCL WARN Cuda failure
            P2P is disabled between NVLINK connected GPUs*This should not be the case
        )"}}}},
    Problem{"gpu-driver", Blame::gpu,
        "The NVIDIA driver does not work on a node.",
        "Run `srun -w NODE --gres=gpu:1 gpuenv check`, and send its output to the admin.",
        {{{Role::lasting, R"(
            does not match DSO version
            CUDA initialization: CUDA unknown error
            CUDA initialization:*Error 803:
            cuInit*SYSTEM_DRIVER_MISMATCH
            failed call to cuInit*CUDA_ERROR_UNKNOWN
        )"}, {Role::cause, R"(
            Driver/library version mismatch
            NVMLError_LibRmVersionMismatch
            NVRM: API mismatch
            Failed to initialize NVML: Unknown Error
        )"}, {Role::likely, R"(
            Driver Not Loaded
            NVMLError_Unknown
            NVMLError_DriverNotLoaded
            could not insert 'nvidia
            Error inserting nvidia
            unsupported display driver / cuda driver combination
            SYSTEM_DRIVER_MISMATCH
            CUDA unknown error
            cuInit*CUDA_ERROR_UNKNOWN
        )"}, {Role::setup, R"(
            couldn't communicate with the NVIDIA driver
        )"}}}},
    Problem{"gate-failed", Blame::gpu,
        "gpuenv's health check found a bad GPU on one of the job's nodes.",
        "The job did not cause the fault. Submit it again, and check any results that came from that node.",
        {{{Role::cause, R"(
            gpuenv: *This job did not cause the fault
            gpuenv: *The job still runs on this node
        )"}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> gpu_problems() {
    return gpu_table;
}

}  // namespace gpuenv::explain
