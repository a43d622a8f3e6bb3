#include "base/text.hpp"
#include "explain/line_facts.hpp"
#include "explain/runs.hpp"

namespace gpuenv::explain {
namespace {

/// GPUs, network cards and terminals fail with the same error number as a disk.
bool is_about_no_device(const MatchedLine& line) {
    constexpr std::array devices{"/dev/", "nvidia", "nvml",   "cuda", "nccl",  "ibv_",
                                 "ucx",   "mlx",    "fabric", "ofi_", "ioctl", "tty"};
    const std::string text = lowercase(line.text);
    return !has_any(devices, [&](const char* device) { return mentions(text, device); });
}

// clang-format off
constexpr std::array resources_table{
    Problem{"gpu-memory", Blame::resources,
        "The GPU ran out of memory.",
        "Use a smaller batch or model, or a GPU with more memory. Check that no two processes share one GPU.",
        {{{Role::cause, R"(
            CUDA out of memory
            CUDA*out of memory
            Cuda*out of memory
            cuda*out of memory
            CUDA_ERROR_OUT_OF_MEMORY
            HIP out of memory
            hipErrorOutOfMemory
            hipErrorMemoryAllocation
            Out of GPU memory
            cudaErrorMemoryAllocation
            OutOfMemoryError:
            Failed to CUDA calloc
            Failed to CUDA malloc
            _STATUS_ALLOC_FAILED
            DEVICE_ALLOCATION_FAILED
            CUFFT_ALLOC_FAILED
            OOM when allocating tensor
            ResourceExhaustedError:
            RESOURCE_EXHAUSTED:*memory
            RESOURCE_EXHAUSTED:*allocat
            Out of memory while trying to allocate
            Out of memory allocating
            GPUassert: out of memory
            out_of_memory: CUDA error
            No available memory for the cache blocks
            larger than the maximum number of tokens that can be stored in KV cache
            larger than the available KV cache memory
            is less than desired GPU memory utilization
            Dst tensor is not initialized
            Insufficient memory on accelerator
            Make sure you have enough GPU RAM
        )"}, {Role::likely, R"(
            out of memory
            HSA_STATUS_ERROR_OUT_OF_RESOURCES
            Unable to find a valid cuDNN algorithm
        )"}}}},
    Problem{"host-memory", Blame::resources,
        "The job ran out of main memory.",
        "Ask for more with --mem, or use fewer data-loader workers. `sacct -o JobID,MaxRSS` shows what the job "
        "used.",
        {{{Role::cause, R"(
            oom-kill event
            oom_kill event
            task*: Out Of Memory
            exceeded memory limit
            exceeded virtual memory limit
            Exceeded job memory limit
            exceeded its memory quota
            Exceeded step memory limit
            Out of memory: Kill
            DataLoader worker*killed by signal: Killed
            can't allocate memory
            DefaultCPUAllocator: not enough memory
            [Errno 12] Cannot allocate memory
            fork: Cannot allocate memory
            ArrayMemoryError:
            cannot allocate vector of size
            java.lang.OutOfMemoryError
            OutOfMemoryError()
            exceeds maximum array size preference
            Out of memory. Type "help memory"
            Allocation would exceed memory limit
            memory allocation of * bytes failed
            instance of 'std::bad_alloc'
            insufficient virtual memory
            due to the node running low on memory
            killed due to memory pressure
            Memory cgroup out of memory
            HOST_ALLOCATION_FAILED
        )"}, {Role::exception, R"(
            MemoryError
        )", is_raised}, {Role::likely, R"(
            std::bad_alloc
            Cannot allocate memory
        )"}, state_rule(Role::cause, "OUT_OF_MEMORY\nOUT_OF_ME+")}}},
    Problem{"time-limit", Blame::resources,
        "The job reached its time limit.",
        "Ask for more time with --time, or save checkpoints and continue in a new job.",
        {{{Role::kill, R"(
            DUE TO TIME LIMIT
            has exceeded its time limit
            this job is timed-out
        )"}, state_rule(Role::kill, "TIMEOUT\nDEADLINE")}},
        {.may_end_a_hang = true}},
    Problem{"preempted", Blame::resources,
        "Slurm took the nodes back, for another job or at an admin's request.",
        "Submit the job again. Use --requeue and checkpoints, or a partition without preemption.",
        {{{Role::kill, R"(
            DUE TO PREEMPTION
            DUE TO JOB REQUEUE
            this job is preempted
        )"}, state_rule(Role::kill, "PREEMPTED")}}},
    Problem{"node-failure", Blame::resources,
        "One of the job's nodes failed, or stopped answering Slurm. The job did not cause that.",
        "Submit the job again. If it happens again on the same node, tell the admin.",
        {{{Role::kill, R"(
            DUE TO NODE FAILURE
        )"}, {Role::cause, R"(
            error: Node failure on
            UNCORRECTABLE MEMORY ERROR AT
        )"}, state_rule(Role::kill, "NODE_FAIL")}},
        {.node_fault = NodeFault::is_worth_naming}},
    Problem{"disk-full", Blame::resources,
        "A disk is full, or a quota is used up.",
        "Free some space, or write somewhere else. Check caches such as ~/.cache and /tmp too.",
        {{{Role::cause, R"(
            No space left on device
            Disk quota exceeded
            Disk quota has been exceeded
            Not enough disk space
            database or disk is full
        )"}, {Role::likely, R"(
            PytorchStreamWriter failed
            unexpected pos * vs
            File size limit exceeded
            [Errno 27] File too large
        )"}}}},
    Problem{"file-system", Blame::resources,
        "A file system failed while the job used it.",
        "Submit the job again. If it happens again, tell the admin which path it was.",
        {{{Role::likely, R"(
            Stale file handle
            Transport endpoint is not connected:
            Cannot send after transport endpoint shutdown
            Remote I/O error
        )"}, {Role::likely, "Input/output error", is_about_no_device}}}},
    Problem{"shared-memory", Blame::resources,
        "The job ran out of shared memory in /dev/shm.",
        "Ask for more with --mem, or use fewer data-loader workers. In a container, make /dev/shm larger.",
        {{{Role::cause, R"(
            insufficient shared memory
            out of shared memory
            DataLoader worker*killed by signal: Bus error
            unable to write to file </torch_
            unable to allocate shared memory
            Error while creating shared memory segment
            failed to extend /dev/shm
            Call to posix_fallocate failed
        )"}}}},
    Problem{"process-limit", Blame::resources,
        "The job reached a limit on open files, threads or locked memory.",
        "Check `ulimit -a` inside a job. Raise the limit, or use fewer workers and threads.",
        {{{Role::cause, R"(
            Too many open files
            too many open files
            received 0 items of ancdata
            can't start new thread
            Thread creation failed
            pthread_create failed
            fork: retry: Resource temporarily unavailable
            fork: Resource temporarily unavailable
            Please set max locked memory
            ibv_*failed with error Cannot allocate memory
        )"}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> resource_problems() {
    return resources_table;
}

}  // namespace gpuenv::explain
