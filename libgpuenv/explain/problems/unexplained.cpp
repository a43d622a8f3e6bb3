#include <cmath>

#include "base/text.hpp"
#include "explain/line_facts.hpp"
#include "explain/runs.hpp"

namespace gpuenv::explain {
namespace {

/// An interactive shell, and dash, print only this word.
bool is_whole_line(const MatchedLine& line) {
    const std::string_view before = trimmed(line.text.substr(0, line.start));
    return trimmed(line.text.substr(line.end)).empty() &&
           (before.empty() || before.ends_with(':') || before.ends_with(']'));
}

/// Such as "test error: 0.12" or "0 FAILED".
bool is_no_measurement(const MatchedLine& line) {
    const std::string_view rest = trimmed(line.text.substr(line.end));
    return number_after(rest.substr(rest.starts_with('-') || rest.starts_with(':') ? 1 : 0), "").empty() &&
           !rest.starts_with(": 0") && !line.text.substr(0, line.start).ends_with(" 0 ");
}

/// "Error loading the model", and not "Error rate" or "Mean Error over 5 folds".
bool starts_a_complaint(const MatchedLine& line) {
    constexpr std::array openings{"in",     "on",       "at",   "while", "when",
                                  "during", "occurred", "from", "with",  "encountered"};
    const std::string_view before = trimmed(line.text.substr(0, line.start));
    const Strings rest = words(line.text.substr(line.end, 40), ":");
    const bool is_first = before.empty() || ((before.back() | ' ') < 'a' || (before.back() | ' ') > 'z');
    // "Error on the test set: 0.23" is a measurement.
    const std::string_view last = trimmed(line.text.substr(line.text.find_last_of(":=") + 1));
    if (parse_positive(last, HUGE_VAL) && last.find_first_of(".e") != std::string_view::npos) return false;
    return is_first && !rest.empty() && (rest.front().ends_with("ing") || contains(openings, rest.front()));
}

/// It is no measurement, and no label such as "Relative Error:".
bool is_a_complaint(const MatchedLine& line) {
    const std::string_view rest = trimmed(line.text.substr(line.end));
    return is_no_measurement(line) && !rest.starts_with("tensor(") && !rest.starts_with("nan") &&
           !rest.starts_with("None") &&
           !(rest.starts_with('[') && !number_after(rest.substr(rest.starts_with("[-") ? 2 : 1), "").empty());
}

bool is_bad_status(const MatchedLine& line) {
    const Strings rest = words(line.text.substr(line.end, 20), ":=.,()");
    const int status = rest.empty() ? 0 : parse_number(rest.front()).value_or(0);
    return (status > 0 && status < 200) || status == 255;  // HTTP has the others.
}

// clang-format off
constexpr std::array unexplained_table{
    Problem{"cuda-error", Blame::unknown,
        "CUDA or one of its libraries reported an error that can have many causes.",
        "Run the job again with CUDA_LAUNCH_BLOCKING=1. If it fails on only one node, run `gpuenv check` there.",
        {{{Role::likely, R"(
            unspecified launch failure
            LAUNCH_FAILED
            the launch timed out and was terminated
            CUDA error: unknown error
            CUDA_ERROR_UNKNOWN
            busy or unavailable
            an illegal instruction was encountered
        )"}, {Role::symptom, R"(
            CUDA error
            CUDA Error
            Cuda failure
            CUDA failure
            CUDA_ERROR_
            HIP error
            unhandled cuda error
            CUDA driver initialization failed
            No devices were found
        )"}}},
        {.node_fault = NodeFault::may_be_gpu}},
    Problem{"library-error", Blame::unknown,
        "cuDNN or cuBLAS failed. Common causes are a full GPU, an earlier error in a kernel, and mixed library "
        "versions.",
        "Try a smaller batch, set CUDA_LAUNCH_BLOCKING=1, and run `gpuenv doctor`.",
        {{{Role::symptom, R"(
            CUBLAS_STATUS_
            CUDNN_STATUS_
            CUSOLVER_STATUS_
            CUFFT_INTERNAL_ERROR
            Failed to get convolution algorithm
        )"}}},
        {.node_fault = NodeFault::may_be_gpu}},
    Problem{"crashed", Blame::unknown,
        "A process crashed. The log does not show whether its own code or a library is at fault.",
        "Run `gpuenv doctor`. Then get a stack trace, with PYTHONFAULTHANDLER=1 or gdb.",
        {{{Role::likely, R"(
            Segmentation fault
            segmentation fault
            SIGSEGV
            exitcode: -11)
            exits with return code = -11
            Bus error
            SIGBUS
            exitcode: -7)
        )"}}}},
    Problem{"killed", Blame::unknown,
        "A process was killed with SIGKILL. Most often, the job has run out of main memory.",
        "Look at `sacct -o JobID,State,MaxRSS -j ID`. If the job was near its limit, ask for more with --mem.",
        {{{Role::likely, R"(
            line *: * Killed
            task*: Killed
            exitcode: -9)
            exits with return code = -9
            Signal 9 (SIGKILL)
            signal 9 (Killed)
            terminated with signal SIGKILL
            Exited with exit code 137
        )"}, {Role::ending, R"(
            Killed
        )", is_whole_line}}},
        {.may_follow_cancellation = true}},
    Problem{"waited-for-peer", Blame::unknown,
        "A rank waited too long for the others. It is usually a victim of a rank that hung or died.",
        "Look for the rank that reports no timeout, and read its last lines. NCCL_DEBUG=INFO and `srun --label` "
        "show more.",
        {{{Role::stall, R"(
            Watchdog caught collective operation timeout
            watchdog got stuck for
            Timed out waiting*operation to complete
            Timed out initializing process group
            seconds waiting for clients
            Socket Timeout
            wait timeout after
            RendezvousTimeoutError
            DEADLINE_EXCEEDED
            failed to pass monitoredBarrier
        )"}}}},
    Problem{"lost-peer", Blame::unknown,
        "A process lost its connection to another. It is usually a victim of a process that died first.",
        "Look for an earlier error in the output of the other ranks and nodes.",
        {{{Role::symptom, R"(
            Connection reset by peer
            Connection closed by
            Connection refused
            Connection was likely closed
            Broken pipe
            remote process exited
            ncclRemoteError
            communicator was aborted
            RendezvousConnectionError
            DataLoader worker*exited unexpectedly
            DataLoader worker*killed by signal
            died unexpectedly
            BrokenProcessPool
        )"}}},
        {.may_follow_cancellation = true}},
    Problem{"nccl-error", Blame::unknown,
        "NCCL reported an error, but not its cause.",
        "Run the job again with NCCL_DEBUG=WARN, and explain that log.",
        {{{Role::symptom, R"(
            NCCL error
            NCCL Error
            NCCL failure
            ncclSystemError
            ncclInternalError
            ncclInvalidUsage
            unhandled system error
        )"}, {Role::alarm, R"(
            NCCL WARN
        )"}}}},
    Problem{"cancelled", Blame::unknown,
        "The job was cancelled or interrupted, and the log shows no reason.",
        "`sacct -o JobID,State%30 -j ID` shows who cancelled it.",
        {{{Role::ending, R"(
            CANCELLED AT
            KeyboardInterrupt
            got signal: 15
            got signal: 1
            has been revoked
        )"}, state_rule(Role::ending, "CANCELLED")}},
        {.is_cancellation = true}},
    Problem{"failed", Blame::unknown,
        "A process failed, but no rule knows why.",
        "Read the lines above this one. If the job has a separate file for its errors, explain that file.",
        {{{Role::ending, R"(
            Exited with exit code
            srun: error: *: task
            srun: error: Unable to create step
            srun: error: Unable to allocate
            srun: fatal:
            error: Could not open std*file
            error: *IO setup failed
            error: TaskProlog failed
            error: --task-prolog failed
            error: Failed to invoke *plugin
            error: Failed mpi_g_slurmstepd
            error: batch script setup failed
            error: _become_user failed
            failed (exitcode:
            ChildFailedError
            exits with return code
            exited on signal
            exited with non-zero status
            BAD TERMINATION
            exiting improperly
            MPI_ERRORS_ARE_FATAL (processes
            Exiting because a job execution failed
            unable to reliably start one or more daemons
            (core dumped)
            FAILED (non-zero exit code
            returned non-zero exit status
            HYDRA_FULL_ERROR=1 for a complete stack trace
        )"}, state_rule(Role::ending, "FAILED"), {Role::alarm, R"(
            Traceback (most recent call last)
            SIGABRT
            Aborting
            Aborted
        )"}, {Role::complaint, R"(
            exit code
            Exit code
            Exit Code
            exit status
            Exit status
            with status
            , status
        )", is_bad_status}}},
        {.is_any_failure = true, .may_follow_cancellation = true}},
    Problem{"unknown-exception", Blame::unknown,
        "The program ended with a Python exception that can have many causes.",
        "Read the exception, and the first error above its traceback. If it names a GPU library, run `gpuenv doctor`.",
        {{{Role::mystery, any_exception}}},
        {.may_follow_cancellation = true}},
    Problem{"caught-error", Blame::unknown,
        "The program caught an error, and printed it in its own words.",
        "Search your code for the words of this line. Raise the error again there, to get a traceback and a failed job.",
        {{{Role::complaint, R"(
            failed with error
            failed with exception
            An error occurred
            Exception occurred
        )"}, {Role::complaint, R"(
            Error *
        )", starts_a_complaint}}},
        {.is_caught = true}},
    Problem{"unknown-error", Blame::unknown,
        "The log has an error that no rule knows.",
        "Read this line, and those above it.",
        {{{Role::complaint, R"(
            Error:
            error:
            ERROR:
            [ERROR
            [error]
            ERROR *
            FATAL *
            - ERROR
            | ERROR
            FATAL:
            [FATAL
            Fatal error
            CRITICAL
            Exception:
            FAILED
            failed with
            failed: *
            terminate called
            Check failed:
            No such file or directory
            Cannot proceed
            make: *] Error
            ❌ No *
            ❌ Fail
        )", is_a_complaint}, {Role::alarm, R"(
            fatal:
            Permission denied
            does not exist
            Failed to
            failed to
            Unable to
            unable to
            Could not
            could not
            Cannot open
            Cannot find
            Can't open
            Can't find
            Couldn't open
            Couldn't find
            not found
            timed out
        )", is_no_measurement}}}},
    Problem{"no-output", Blame::unknown,
        "There is no output to read.",
        "Give the file that the job wrote to: gpuenv explain FILE",
        {{}}},
};
// clang-format on

}  // namespace

std::span<const Problem> unexplained_problems() {
    return unexplained_table;
}

}  // namespace gpuenv::explain
