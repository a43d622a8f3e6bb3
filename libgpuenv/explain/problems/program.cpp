#include "base/text.hpp"
#include "explain/line_facts.hpp"
#include "health/xid.hpp"

namespace gpuenv::explain {
namespace {

bool is_about_own_code(const MatchedLine& line) {
    constexpr std::array places{"-packages/", "/lib/python", "/include/", "/usr/", "/tmp/", "/.cache/"};
    return !has_any(places, [&](const char* place) { return mentions(line.text, place); });
}

bool is_programs_xid(const MatchedLine& line) {
    const auto xid = health::parse_xid(line.text.substr(line.start));
    return xid && xid->origin == health::Xid::Origin::application;
}

// clang-format off
constexpr std::array program_table{
    Problem{"python-exception", Blame::program,
        "The program raised a Python exception.",
        "Read the traceback above this line, and fix the program, its arguments or its data.",
        {{{Role::exception, R"(
            AssertionError
            AttributeError:
            FileExistsError:
            FileNotFoundError:
            IndentationError:
            IndexError:
            IsADirectoryError:
            JSONDecodeError:
            KeyError:
            NameError:
            NotADirectoryError:
            NotImplementedError
            OverflowError:
            RecursionError:
            StopIteration
            SyntaxError:
            TabError:
            TypeError:
            UnboundLocalError:
            UnicodeDecodeError:
            ValueError:
            ZeroDivisionError:
        )", is_programs_mistake}, {Role::unspecific, R"(
            Error:
            Exception:
        )", is_programs_own_error}, {Role::cause, R"(
            most likely due to a circular import
            cannot import name '*.py)
        )", is_about_own_code}}}},
    Problem{"wrong-tensor", Blame::program,
        "The program gave an operation a tensor of the wrong shape, type or device.",
        "Read the traceback above this line, and check the tensors there.",
        {{{Role::cause, R"(
            shapes cannot be multiplied
            must match the size of tensor
            Sizes of tensors must match
            size mismatch for
            is invalid for input of size
            stack expects each tensor to be equal size
            channels, but got * channels instead
            Expected all tensors to be on the same device
            Input type (*should be the same
            expected scalar type * but found
            must have the same dtype
            can't convert cuda:* device type tensor to numpy
            Error(s) in loading state_dict
            modified by an inplace operation
            Trying to backward through the graph a second time
            does not require grad and does not have a grad_fn
            Incompatible shapes
            must be broadcastable
        )"}, {Role::likely, R"(
            CUDNN_STATUS_BAD_PARAM
            CUDNN_STATUS_NOT_SUPPORTED*non-contiguous
        )"}}}},
    Problem{"kernel-assert", Blame::program,
        "An assertion failed in a GPU kernel. Usually an index or a label is out of range.",
        "Check the labels and the indices against the model's sizes. With CUDA_LAUNCH_BLOCKING=1, the traceback "
        "shows the right line.",
        {{{Role::cause, R"(
            thread: [*Assertion `
            device-side assert triggered
            cudaErrorAssert
            CUDA_ERROR_ASSERT
        )"}}}},
    Problem{"kernel-fault", Blame::program,
        "A GPU kernel used a bad address or a bad launch setting. That is usually a bug in the kernel or in its "
        "input.",
        "Run it with CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer. If it happens on only one node, run `gpuenv"
        " check` there.",
        {{{Role::cause, R"(
            invalid configuration argument
            too many resources requested for launch
            ========= Invalid __
        )"}, {Role::likely, R"(
            illegal memory access
            ILLEGAL_ADDRESS
            cudaErrorIllegalAddress
            Illegal address during kernel execution
            misaligned address
            MISALIGNED_ADDRESS
        )"}, {Role::likely, R"(
            NVRM: Xid (
        )", is_programs_xid}}},
        {.node_fault = NodeFault::if_only_likely}},
    Problem{"wrong-device", Blame::program,
        "A process asked for a GPU that it does not have, or two ranks took the same GPU.",
        "Choose each process's GPU by its local rank, and start as many processes on a node as it has GPUs in the "
        "job.",
        {{{Role::cause, R"(
            invalid device ordinal
            Invalid device id
            Duplicate GPU detected
            Multiple Ranks are using the same GPU
            device >= 0 && device < num_gpus
            You requested gpu*But your machine only has
            but torch.cuda.device_count() is
            Cannot re-initialize CUDA in forked subprocess
        )"}}}},
    Problem{"ranks-disagree", Blame::program,
        "The ranks did not all do the same thing.",
        "Make sure that every rank builds the same model, and calls the same collectives in the same order.",
        {{{Role::cause, R"(
            Detected mismatch between collectives
            collective mismatch error
            message truncated : receiving
            Message truncated : received
            MPI_ERR_TRUNCATE
            Expected to have finished reduction in the prior iteration
            Expected to mark a variable ready only once
            DDP expects same model across all ranks
            appears not to match sizes of the same param
            has already checked in
        )"}}}},
    Problem{"wrong-launch", Blame::program,
        "The program was started with wrong arguments or settings.",
        "Check the command line and the job script.",
        {{{Role::cause, R"(
            error: unrecognized arguments
            error: the following arguments are required
            error: argument *invalid
            error: argument *expected
            can't open file '*No such file or directory
            environment variable * expected, but not set
            Default process group has not been initialized
            initialize the default process group twice
            before the current process has finished its bootstrapping
            current process has finished its bootstrapping phase
            in SLURM does not match
            not enough slots available
            More processors requested than permitted
            Invalid generic resource (gres) specification
            are mutually exclusive
            execve(): *Permission denied
        )"}, {Role::likely, R"(
            Address already in use
            address already in use
            usage: *[-
            Usage: *[-
        )"}, {Role::setup, R"(
            slurm_script: line *syntax error
        )"}}}},
    Problem{"native-error", Blame::program,
        "The program found an error itself, and stopped.",
        "Read the program's own message at or above this line.",
        {{{Role::likely, R"(
            Assertion `*' failed
            Assertion `*` failed
            instance of 'std::out_of_range'
            instance of 'std::invalid_argument'
            instance of 'std::logic_error'
            instance of 'std::length_error'
            double free or corruption
            free(): invalid
            stack smashing detected
            ERROR: AddressSanitizer
            Fortran runtime error
            forrtl: severe
            Floating point exception
            MPI_ABORT was invoked
            application called MPI_Abort
            ERROR: Lost atoms
            ERROR on proc *(*.cpp:
            ERROR: *(src/*.cpp:
            ERROR: *(../*.cpp:
            Error in user input:
            Inconsistency in user input:
            There is no domain decomposition for
            Error in routine
            ERROR STOP
            amrex::Abort
            Loss is nan
            loss is NaN
            Loss is NaN
            found NaN in local
            Particle coordinate is NaN
            Current loss scale already at minimum
        )"}}}},
    Problem{"compile-error", Blame::program,
        "The program's own source code does not compile.",
        "Fix the line that the compiler names.",
        {{{Role::likely, R"(
            .cu(*): error
            .cuh(*): error
            .cpp:*: error:
        )", is_about_own_code}}}},
    Problem{"bad-input", Blame::program,
        "The program cannot read one of its files. The file is damaged, cut short or not allowed.",
        "Check that file. If an earlier job wrote it, check that job and the disk quota.",
        {{{Role::likely, R"(
            PytorchStreamReader failed
            UnpicklingError:
            Ran out of input
            image file is truncated
            cannot identify image file
            Error while deserializing header
            BadZipFile:
            PermissionError: [Errno 13]
        )"}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> program_problems() {
    return program_table;
}

}  // namespace gpuenv::explain
