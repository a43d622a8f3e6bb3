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
    constexpr std::array phrases{"no gpu",        "no cuda",         "no visible gpu",   "no usable gpu",
                                 "no nvidia gpu", "gpu not",         "gpu is not",       "cuda not",
                                 "cuda is not",   "gpu unavailable", "cuda unavailable", "cuda is unavailable"};
    const std::string text = lowercase(line.text);
    return has_any(phrases, [&](const char* phrase) { return mentions(text, phrase); }) && is_about_the_whole_job(line);
}

bool is_raised_by_subprocess(const MatchedLine& line) {
    return mentions(line.frame, ", in _execute_child");
}

/// NCCL always looks for a plugin, and most machines need none.
bool is_about_a_dependency(const MatchedLine& line) {
    const std::size_t name = line.text.rfind("libnccl-net", line.end);
    return name == std::string_view::npos || !mentions(line.text.substr(name, 48), ".so: cannot open") ||
           mentions(line.text.substr(name + 1, line.end - name), " lib");
}

// clang-format off
constexpr std::array environment_table{
    Problem{"missing-library", Blame::environment,
        "A shared library was not found.",
        "Use a profile or a module that has the library. `gpuenv doctor` names the file that needs it.",
        {{{Role::cause, R"(
            cannot open shared object file
            error while loading shared libraries
            Could not load library lib
            Could not load library *cudnn
            Unable to load any of {
            Could not locate *lib*.so
            CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED
            library was not found
            Unable to load *Is it installed?
            Library lib* is not found or cannot be loaded
            libcuda.so cannot found
            not found in the system path
            CUDA Setup failed despite
            DynamicLibNotFoundError
            CuPy failed to load
            Failed to load library lib
            NVML Shared Library Not Found
            Error loading library lib
            LinkerError: lib*not found
            nvrtc: error: failed to open libnvrtc
        )"}}},
        {.names_library = true, .doctors_ids = "missing-library missing-variant damaged-file"}},
    Problem{"missing-symbol", Blame::environment,
        "A library does not match the code that uses it. It is too old, or was built for another version.",
        "Run `gpuenv doctor` in the job's environment. It names the wrong copy, and the fix.",
        {{{Role::cause, R"(
            undefined symbol:
            symbol lookup error
            version `*' not found
            not defined in file * with link time reference
            Cannot load symbol
            Could not load symbol
            operator torchvision::* does not exist
            Couldn't load custom C++ ops
        )"}}},
        {.doctors_ids = "missing-symbol shadowed-library wheels-overwrite extension-abi import-order split-library"}},
    Problem{"version-mismatch", Blame::environment,
        "Two parts of the software are incompatible with each other.",
        "Run `gpuenv doctor` in the job's environment. Then install matching versions, or choose another profile.",
        {{{Role::cause, R"(
            Loaded runtime CuDNN library:*but source was compiled with
            cuDNN version incompatibility
            cuDNN version mismatch
            CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH
            CUDNN_STATUS_VERSION_MISMATCH
            Mismatched NCCL version detected
            were compiled with different CUDA
            Outdated * installation found
            Found * version *but JAX was built against version
            is newer than and incompatible with jax version
            but this version of jax requires version
            Mismatched PJRT plugin
            binary incompatibility
            compiled using NumPy 1.x cannot be run
            Numpy is not available
            module compiled against A*I version
            Descriptors cannot be created directly
            Descriptors cannot not be created directly
            MKL_THREADING_LAYER=INTEL is incompatible
            Key already registered with the same priority
            requires nvrtc version
            This program requires version*of the Protocol Buffer
            bad magic number in
            CPU ISA level is lower than required
            cannot allocate memory in static TLS block
            wrong ELF class
            invalid ELF header
            cannot execute binary file
            Exec format error
            OMP: Error #15
        )"}, {Role::likely, R"(
            Illegal instruction
            signal 4 (SIGILL)
            Signal 4 (SIGILL)
            exitcode: -4)
            DNN library initialization failed
            CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH
            unable to find an engine to execute this computation
        )"}}},
        {.doctors_ids = "version-mismatch unmet-requirement split-library shadowed-library damaged-file"}},
    Problem{"python-package", Blame::environment,
        "A Python package is missing, or has the wrong version.",
        "Check that the job activates the right environment, and that the package is installed there.",
        {{{Role::cause, R"(
            Error: No module named
            python*: No module named
            PackageNotFoundError:
            DistributionNotFound:
            VersionConflict:
            Fatal Python error: init_fs_encoding
            Fatal Python error: Py_Initialize
        )"}, {Role::exception, R"(
            ImportError:
        )", is_raised}}},
        {.is_exception = true}},
    Problem{"package-mismatch", Blame::environment,
        "An installed Python package fails in its own code. It probably does not match the version of another "
        "package.",
        "Run `pip check` and `gpuenv doctor` in the job's environment. If the job used to work, compare the two "
        "with `gpuenv job OLD NEW`.",
        {{{Role::exception, R"(
            AttributeError:
            TypeError:
            SyntaxError:
            NameError:
            ValueError:
            RuntimeError:
        )", is_raised_by_import}, {Role::exception, R"(
            AttributeError: module '*' has no attribute
        )", is_raised_by_package}}},
        {.doctors_ids = "package-mismatch unmet-requirement user-site-wins"}},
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
        {{{Role::lasting, R"(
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
            Falling back to cpu
            falling back to CPU
            Falling back to CPU
            falling back to cpu
            Cannot dlopen some GPU libraries
            Skipping registering GPU devices
            failed call to cuInit
            Failed to create CUDAExecutionProvider
            provider 'CUDAExecutionProvider' is not in available provider
            CUDA is not available. Disabling
            TryGetProviderInfo_CUDA
            no usable GPU found
            ggml_cuda_init: failed to initialize CUDA
            Setting accelerator to CPU
        )", is_about_the_whole_job}, {Role::fallback, R"(
            using CPU
            Using CPU
            using cpu
            use CPU
            on CPU
            on cpu
            to CPU
            to cpu
            the CPU
            CPU instead
            CPU only
            CPU-only
        )", says_that_the_gpu_is_missing}}},
        {.fallback = Fallback::cpu,
         .doctors_ids = "cpu-fallback cpu-only-build missing-library driver-too-old wrong-libcuda"}},
    Problem{"no-gpu-seen", Blame::environment,
        "The program found no GPU.",
        "Check that the job asks for a GPU, that nothing overwrites CUDA_VISIBLE_DEVICES, and that a container has "
        "--nv.",
        {{{Role::lasting, R"(
            CUDA initialization: Found no NVIDIA driver
        )"}, {Role::likely, R"(
            No CUDA GPUs are available
            no CUDA-capable device is detected
            CUDA_ERROR_NO_DEVICE
            cudaErrorNoDevice
            Found no NVIDIA driver
            but torch.cuda.is_available() is False
            only supported with GPUs, no GPUs found
            No supported gpu backend found
            Unable to initialize backend 'cuda'
            Unknown backend: 'gpu' requested
            Failed to infer device type
        )"}}},
        {.follows = Fallback::cpu, .node_fault = NodeFault::may_be_gpu}},
    Problem{"missing-tool", Blame::environment,
        "The job compiles code while it runs, and a compiler, a build tool or a header is missing.",
        "Use a profile that has a CUDA toolkit and a compiler. `gpuenv doctor` shows what is missing.",
        {{{Role::cause, R"(
            CUDA_HOME environment variable is not set
            CUDA_HOME does not exist
            Ninja is required to load C++ extensions
            ninja not being installed
            Failed to find C compiler
            No working C++ compiler found
            No such file or directory: '*nvcc'
            No such file or directory: '*ptxas'
            No such file or directory: 'ninja'
            No such file or directory: 'gcc'
            No such file or directory: 'g++'
            No such file or directory: 'c++'
            Permission denied: '*nvcc'
            nvcc: not found
            nvcc: No such file
            error invoking 'nvcc
            Could not find nvcc
            No CMAKE_CUDA_COMPILER could be found
            fatal error: *.h: No such file or directory
            fatal error: *.hpp: No such file or directory
            cannot open source file
            cannot execute 'cc1plus'
            error trying to exec 'cc1plus'
            ld: cannot find -l
            Cannot find ptxas
            libNVVM cannot be found
            Unable to JIT load the
        )"}}},
        {.doctors_ids = "missing-tool"}},
    Problem{"xla-tools", Blame::environment,
        "JAX or TensorFlow cannot find libdevice, or a ptxas that works.",
        "Run `gpuenv doctor` in the job's environment. It prints the setting that helps.",
        {{{Role::cause, R"(
            libdevice not found at
            libdevice is required by this HLO module
            Failed to launch ptxas
            No PTX compilation provider
            Couldn't invoke ptxas
            Couldn't find a suitable version of ptxas
            You are using ptxas*requires ptxas
        )"}, {Role::likely, R"(
            ptxas exited with non-zero error code
            ptxas returned an error during compilation
            JIT compilation failed
        )"}}},
        {.doctors_ids = "xla-tools"}},
    Problem{"host-compiler", Blame::environment,
        "The compiler is too new or too old for this CUDA toolkit or this package.",
        "Use a profile with a matching compiler. `gpuenv doctor` shows which versions nvcc accepts.",
        {{{Role::cause, R"(
            unsupported GNU version
            unsupported clang version
            too old version of GCC
            is greater than the maximum required version by CUDA
            is less than the minimum required version by CUDA
            unrecognized command line option*-std=
            unrecognized command-line option*-std=
            is not defined for option 'std'
            parameter packs not expanded with
            exception specification is incompatible with that of previous function
            compiler is required to use
        )"}}},
        {.doctors_ids = "host-compiler glibc-clash"}},
    Problem{"nvcc-mismatch", Blame::environment,
        "nvcc has another CUDA version than the one that torch was built with.",
        "Choose a profile with torch's CUDA version, or let --gpuenv=auto choose.",
        {{{Role::cause, R"(
            mismatches the version that was used to compile
            does not match the version torch was compiled with*unable to compile
            does not match the version used to compile Pytorch binaries
            CUDAMismatchException:
        )"}}},
        {.doctors_ids = "nvcc-mismatch"}},
    Problem{"build-failed", Blame::environment,
        "Code that is compiled while the job runs did not build.",
        "Read the compiler's first error above this line. `gpuenv doctor` checks the toolkit and the compiler.",
        {{{Role::likely, R"(
            Error building extension
            ninja: build stopped
            CalledProcessError: Command '['*gcc'
            nvcc fatal
            Could not build OpenCL program
            NVRTC_ERROR_COMPILATION
            NVRTC_ERROR_BUILTIN_OPERATION_FAILURE
            Ninja build failed
            nvcc compilation of*failed
        )"}}},
        {.doctors_ids = "build-failed missing-tool host-compiler nvcc-mismatch glibc-clash toolchain-clash"}},
    Problem{"module-error", Blame::environment,
        "A module could not be loaded, so the job ran without it.",
        "Check the name with `module avail` or `module spider` on a compute node, or use a profile.",
        {{{Role::setup, R"(
            Lmod has detected the following error
            /libexec/lmod: No such file or directory
            modulecmd*No such file or directory
            /init/bash: No such file or directory
            Unable to locate a modulefile for
            cannot be loaded due to
            Load of requirement*failed
            Magic cookie '#%Module' missing
            conflicts with the currently loaded module
            depends on one of the module(s)
            Module ERROR:
        )"}}}},
    Problem{"activation-failed", Blame::environment,
        "A Python environment could not be activated, so the job ran without it.",
        "Check its path. For conda, first source etc/profile.d/conda.sh, or give a profile a `python` setting.",
        {{{Role::setup, R"(
            Run 'conda init' before
            has not been properly configured to use 'conda
            Could not find conda environment
            Not a conda environment
            /activate: No such file or directory
            /conda.sh: No such file or directory
        )"}}}},
    Problem{"command-not-found", Blame::environment,
        "A command was not found.",
        "Check its spelling, and that the job loads the module or activates the environment that has it.",
        {{{Role::cause, R"(
            execve(): *No such file or directory
            bad interpreter
            could not find the specified executable
            unable to find the specified executable
        )"}, {Role::setup, R"(
            : command not found
            : Command not found
            slurm_script: *: not found
            /usr/bin/env: *No such file or directory
            slurm_script: line *bin/*: No such file or directory
        )"}, {Role::cause, R"(
            FileNotFoundError:
        )", is_raised_by_subprocess}}}},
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
            Read -1, expected *errno = 14
            The call to cuIpcGetMemHandle failed
        )"}}}},
    Problem{"profile-failed", Blame::environment,
        "gpuenv could not give the job its profile, so the job did not start.",
        "Follow the advice in the line itself.",
        {{{Role::cause, R"(
            gpuenv: *profile "*":
            gpuenv: *profile "*is not allowed in partition
            gpuenv: *which is not allowed in partition
            gpuenv: *no profile "
            gpuenv: *cannot apply
            gpuenv: *no profile is compatible with*shows how to fix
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

std::span<const Problem> environment_problems() {
    return environment_table;
}

}  // namespace gpuenv::explain
