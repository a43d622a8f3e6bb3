#include "explain/line_facts.hpp"

namespace gpuenv::explain {
namespace {

/// torch logs each address that it tries, and repeats those words in its exception if none works.
bool is_no_exception(const MatchedLine& line) {
    return !line.ends_traceback;
}

// clang-format off
constexpr std::array harmless_table{
    Problem{"harmless", Blame::none,
        "",
        "",
        {{{Role::harmless, R"(
            Unable to register cu*factory
            computation placer already registered
            TF-TRT Warning
            Could not load dynamic library
            Could not find cuda drivers on your machine
            Unable to initialize backend 'tpu
            Unable to initialize backend 'rocm
            ran out of memory trying to allocate
            failed to allocate*CUDA_ERROR_OUT_OF_MEMORY
            Failed to load image Python extension
            no version information available
            cannot be preloaded*ignored
            but since the APIs are compatible
            has a minor version mismatch
            requires the dev libaio
            ld: cannot find -laio
            ld: cannot find -lcufile
            libcufile.so: undefined reference
            collect2: error: ld returned
            /.triton/autotune: No such file or directory
            pip's dependency resolver does not
            Plan failed with a cudnnException
            hostname of the client socket cannot be retrieved
            wrong magic
            Got async*event*client reregistration
            Got async*event*port active
            Got async*event*GID table change
            error initializing an OpenFabrics device
            No preset parameters were found
            step creation temporarily disabled
            step creation still disabled
            couldn't chdir to
            Unable to create TMPDIR
            Setting TMPDIR to /tmp
            _is_a_lwp:
            wandb: ERROR Error while calling W&B API
            task_p_post_term:
            error: common_file_write_uint
            error: _get_joules_task
            error: acct_gather_
            error: xcgroup_
            error: task/cgroup:
            error: common_cgroup_
            error: problem with oom_pipe
            Unable to unlink domain socket
            error: _cgroup_procs_check
            error: Cannot read *cgroup
            error: Unable to move pid
            error: error unlocking cgroup
            error: container_*_join
            error: TMPDIR [
            error: eio_handle_mainloop: Abandoning IO
            srun: error: Ignoring
            srun: error: *is ignored because
            srun: error: *epilog failed
            died unexpectedly, shutting down client
            driver shutting down
            Python interpreter state is not initialized
            OUT_OF_RANGE: End of sequence
            Very slow compile?
            (ignored)
            PASSED
            Test Error:
            ERROR SUMMARY: 0 errors
            .bashrc: line *command not found
            /etc/profile.d/*command not found
            PMIX ERROR: *gds_ds12_lock_pthread.c
            tput: No value for
            ioctl(TIOCGWINSZ)
            Not using a pseudo-terminal
            fatal: not a git repository
            cannot set terminal process group
            error importing function definition for
            module: line 1: syntax error
            ml: line 1: syntax error
            which: line 1: syntax error
            Error while loading conda entry point
            fatal: destination path *already exists
            error: XDG_RUNTIME_DIR
            error: Unable to send signal*to container
            DelayedKeyboardInterrupt
            .bashrc: line *No such file
            rm: cannot remove
            rmdir: failed to remove
            Device or resource busy: '*.nfs
        )"}, {Role::harmless, R"(
            _STATUS_SUCCESS
            CUDA error: no error
            HIP error: no error
            HIP kernel errors might be asynchronously reported
            TORCH_USE_CUDA_DSA
            CUDA kernel errors might be asynchronously reported
            Search for `cudaError
            for more information about the error
            To enable traceback see
            Caught * in DataLoader worker process
            Caught * in replica * on device
            Caught * in pin memory thread
            except *Error:
            except Exception
            raise *Error(
            raise *Exception(
            " in str(
            ' in str(
        )"}, {Role::harmless, R"(
            The server socket cannot be initialized on
            The client socket cannot be initialized to connect
            The client socket has failed to connect to [
            The server socket has failed to bind to
        )", is_no_exception}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> harmless_lines() {
    return harmless_table;
}

}  // namespace gpuenv::explain
