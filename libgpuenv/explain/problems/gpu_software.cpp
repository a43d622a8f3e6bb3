// Software that cannot use the GPU or the fast network.
#include "base/text.hpp"
#include "explain/line_facts.hpp"

namespace gpuenv::explain {
namespace {

/// Frameworks also say this of a single operation that has no GPU code.
bool is_about_the_whole_job(const MatchedLine& line) {
    return !mentions(line.text, "operator") && !mentions(line.text, "not implemented") && !mentions(line.text, " op ");
}

/// Each application has its own words for it, such as "no GPU detected, will be using CPU".
bool says_that_the_gpu_is_missing(const MatchedLine& line) {
    return says_no_gpu(line) && is_about_the_whole_job(line);
}

/// A script that is meant for both prints the same without a warning. Old versions of JAX warn in every job.
bool warns_that_the_gpu_is_missing(const MatchedLine& line) {
    return says_that_the_gpu_is_missing(line) && mentions(lowercase(line.text.substr(0, line.start)), "warn") &&
           !mentions(line.text, "No GPU/TPU found");
}

constexpr std::string_view words_for_the_cpu =
    "using CPU\nUsing CPU\nusing cpu\nuse CPU\non CPU\non cpu\nto CPU\nto cpu\nthe CPU\nCPU instead\nCPU "
    "only\nCPU-only";

/// NCCL always looks for a plugin, and most machines need none.
bool is_about_a_dependency(const MatchedLine& line) {
    const std::size_t name = line.text.rfind("libnccl-net", line.end);
    return name == std::string_view::npos || !mentions(line.text.substr(name, 48), ".so: cannot open") ||
           mentions(line.text.substr(name + 1, line.end - name), " lib");
}

// clang-format off
constexpr std::array gpu_software_table{
    Problem{"driver-too-old", Blame::environment,
        "The program was built for a newer CUDA than the node's driver supports.",
        "Install a build for an older CUDA. `gpuenv suggest PACKAGE --partition NAME` prints the command.",
        {{{Role::lasting, R"(
            CUDA initialization: The NVIDIA driver on your system is too old
        )"}, {Role::cause, R"(
            NVIDIA driver on your system is too old
            driver version is insufficient
            cudaErrorInsufficientDriver
            CUDA_ERROR_INSUFFICIENT_DRIVER
            compiled with an unsupported toolchain
            UNSUPPORTED_PTX_VERSION
            cudaErrorUnsupportedPtxVersion
            Unsupported .version
            API call is not supported in the installed CUDA driver
            unsatisfied condition: cuda>=
        )"}, {Role::likely, R"(
            device kernel image is invalid
            CUDA_ERROR_INVALID_IMAGE
            CUDA_ERROR_INVALID_PTX
            a PTX JIT compilation failed
        )"}}},
        {.doctors_ids = "driver-too-old"}},
    Problem{"wrong-libcuda", Blame::environment,
        "The program loaded a libcuda that is not the driver's own, such as a stub or a compatibility copy.",
        "Remove every `stubs` and `compat` directory from LD_LIBRARY_PATH. If there is none, tell the admin.",
        {{{Role::lasting, R"(
            CUDA initialization:*Error 34:
            CUDA initialization:*Error 804:
        )"}, {Role::cause, R"(
            CUDA driver is a stub library
            CUDA_ERROR_STUB_LIBRARY
            cudaErrorStubLibrary
            forward compatibility was attempted on non supported HW
            COMPAT_NOT_SUPPORTED_ON_DEVICE
        )"}}},
        {.doctors_ids = "wrong-libcuda"}},
    Problem{"no-gpu-code", Blame::environment,
        "The program has no code for this kind of GPU.",
        "Install a build for this GPU, or use another partition. `gpuenv doctor --all-partitions` shows where it "
        "runs.",
        {{{Role::cause, R"(
            no kernel image is available
            NO_BINARY_FOR_GPU
            cudaErrorNoKernelImageForDevice
            hipErrorNoBinaryForGpu
            is not compatible with the current PyTorch installation
            PyTorch no longer supports this GPU
            CUBLAS_STATUS_ARCH_MISMATCH
            CUDNN_STATUS_ARCH_MISMATCH
            Unsupported gpu architecture
            is not defined for option 'gpu-
            invalid value for --gpu-architecture
            Unknown CUDA arch
            only supports Ampere GPUs or newer
            only supported on GPUs with compute capability
            requires .target sm_
            too old to be supported by the triton
            running kernels compiled for compute capability
            likely mismatch of architecture
            Rebuild * with -gpu=cc
        )"}, {Role::likely, R"(
            invalid device function
            cudaErrorInvalidDeviceFunction
            named symbol not found
        )"}}},
        {.doctors_ids = "no-gpu-code"}},
    Problem{"cpu-only-build", Blame::environment,
        "A package was built without the GPU support that the job needs.",
        "Install a build with CUDA. `gpuenv suggest PACKAGE --partition NAME` prints the command.",
        {{{Role::probe, R"(
            bitsandbytes was compiled without GPU support
        )"}, {Role::cause, R"(
            Torch not compiled with CUDA enabled
            not compiled with GPU support
            Not compiled with GPU support
            Not compiled with CUDA support
            doesn't have NCCL built in
            doesn't have MPI built in
            not linked with support for cuda devices
            has not been built with
            has not been built:
            but GTL library is not linked
            Could not run 'torchvision::*'CUDA' backend
        )"}}},
        {.doctors_ids = "cpu-only-build"}},
    Problem{"cpu-fallback", Blame::environment,
        "The framework found no usable GPU, and ran on the CPU.",
        "Check that the job asks for a GPU, with --gres=gpu:1. Then run `gpuenv doctor --run` in such a job.",
        {{{Role::fallback, R"(
            An NVIDIA GPU may be present
            Cannot dlopen some GPU libraries
            Skipping registering GPU devices
            Failed to create CUDAExecutionProvider
            provider 'CUDAExecutionProvider' is not in available provider
            TryGetProviderInfo_CUDA
            no usable GPU found
            ggml_cuda_init: failed to initialize CUDA
            Setting accelerator to CPU
        )", is_about_the_whole_job}, {Role::fallback, words_for_the_cpu, warns_that_the_gpu_is_missing},
          {Role::probe, words_for_the_cpu, says_that_the_gpu_is_missing}, {Role::probe, R"(
            failed call to cuInit
            CUDA is not available. Disabling
            alling back to cpu
            alling back to CPU
        )", is_about_the_whole_job}}},
        {.fallback = Fallback::cpu,
         .doctors_ids = "cpu-fallback cpu-only-build missing-library driver-too-old wrong-libcuda"}},
    Problem{"no-gpu-seen", Blame::environment,
        "The program found no GPU.",
        "Check that the job asks for a GPU, that nothing overwrites CUDA_VISIBLE_DEVICES, and that a container has "
        "--nv.",
        {{{Role::probe, R"(
            CUDA initialization: Found no NVIDIA driver
        )"}, {Role::likely, R"(
            No CUDA GPUs are available
            no CUDA-capable device is detected
            CUDA_ERROR_NO_DEVICE
            cudaErrorNoDevice
            No HIP GPUs are available
            no ROCm-capable device is detected
            hipErrorNoDevice
            Found no NVIDIA driver
            but torch.cuda.is_available() is False
            only supported with GPUs, no GPUs found
            No supported gpu backend found
            Unable to initialize backend 'cuda'
            Unknown backend: 'gpu' requested
            Failed to infer device type
            operation cuInit(0) failed
        )"}, {Role::likely, any_exception, says_no_gpu}, {Role::setup, R"(
            nvidia-smi: command not found
        )"}}},
        {.follows = Fallback::cpu, .node_fault = NodeFault::may_be_gpu}},
    Problem{"mpi-setup", Blame::environment,
        "This MPI does not fit the way the job starts it, or does not work with GPU memory.",
        "Use the MPI that the site built for Slurm, and check srun's --mpi option.",
        {{{Role::cause, R"(
            appears to have been direct launched using
            OPAL ERROR: Not initialized
            PMI2_Init failed
            was not built with SLURM's PMI support
            Invalid MPI type
            Cannot create context for mpi/
            MPI has not been compiled with CUDA support
            No PMIx server was reachable
        )"}, {Role::likely, R"(
            A requested component was not found
            no active messages transport
            Read -1, expected *errno = 14
            The call to cuIpcGetMemHandle failed
        )"}}}},
    Problem{"fast-network-unusable", Blame::environment,
        "NCCL used TCP between the nodes, which is slow. The job's software or settings keep it off the fast "
        "network.",
        "Run `gpuenv doctor` in the job's environment. It checks NCCL's settings and its network plugin.",
        {{{Role::fallback, R"(
            Failed to open libibverbs
            NET/IB : Unable to open device
            Call to ibv_open_device failed
            NCCL_IB_DISABLE set by environment to 1
            NCCL_NET set by environment to Socket
            aws-ofi-nccl initialization failed
            NET/OFI Only EFA provider is supported
        )"}, {Role::fallback, R"(
            NET/Plugin*cannot open shared object file
            NET/Plugin*undefined symbol
        )", is_about_a_dependency}}},
        {.fallback = Fallback::reason_for_tcp}},
    Problem{"nccl-plugin-missing", Blame::environment,
        "NCCL was told to use a network that it cannot load.",
        "Run `gpuenv doctor` in the job's environment. It checks NCCL's settings and its network plugin.",
        {{{Role::cause, R"(
            NCCL WARN Error: network * not found
            Error: network * not found.
            Failed to initialize any NET plugin
        )"}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> gpu_software_problems() {
    return gpu_software_table;
}

}  // namespace gpuenv::explain
