#include "base/text.hpp"
#include "explain/line_facts.hpp"
#include "health/xid.hpp"

namespace gpuenv::explain {
namespace {

bool is_about_own_code(const MatchedLine& line) {
    constexpr std::array places{"-packages/", "/lib/python", "/include/", "/usr/", "/tmp/", "/.cache/"};
    return !has_any(places, [&](const char* place) { return mentions(line.text, place); });
}

/// Compilers and linkers start a line with the source file.
bool names_own_source(const MatchedLine& line) {
    constexpr std::array endings{
        ".c:", ".cc:", ".cpp:", ".cxx:", ".C:", ".h:", ".hpp:", ".H:", ".cu:", ".f90:", ".F90:"};
    const Strings before = words(line.text.substr(0, line.start + 1));
    return !before.empty() && is_about_own_code(line) &&
           has_any(endings, [&](const char* ending) { return mentions(before.front(), ending); });
}

/// A path under bin/ is a command.
bool is_about_no_program(const MatchedLine& line) {
    const std::string_view before = line.text.substr(0, line.text.rfind(": No such"));
    return !mentions(before.substr(std::min(before.rfind(": "), before.size())), "bin/");
}

bool is_called_an_error(const MatchedLine& line) {
    const std::string text = lowercase(line.text.substr(0, line.end));
    return mentions(text, "error") || mentions(text, "fatal") || mentions(text, "failed") || mentions(text, "❌");
}

/// In the program's own words. Libraries, commands and devices are files too, but not the program's.
bool says_that_a_file_is_missing(const MatchedLine& line) {
    constexpr std::array files{"file", "directory", "folder", "path", " /", "'/", "./"};
    constexpr std::array others{".so",   "librar", "command", "module", "executable", "environment", "bin/",  "/dev/",
                                "/sys/", "/proc/", "slurm",   "cuda",   "denied",     "conda",       "python"};
    const std::string text = lowercase(line.text);
    const auto says = [&](const char* part) { return mentions(text, part); };
    return is_called_an_error(line) && has_any(files, says) && !has_any(others, says);
}

bool is_raised_by_writing(const MatchedLine& line) {
    constexpr std::array marks{"'w'",   "\"w\"", "'wb",  "\"wb",   "'w+",      "\"w+",  "'wt'",     "'a'",
                               "\"a\"", "'a+",   "\"a+", "mkdir(", "savefig(", "save(", "savetxt(", ".write_text("};
    return mentions(line.frames.last, "/logging/__init__.py") ||
           has_any(marks, [&](const char* mark) { return mentions(line.frames.source, mark); });
}

/// Projects give their directories names that no installed package has.
bool names_own_module(const MatchedLine& line) {
    constexpr std::array usual{"src", "utils",   "util",   "models", "model", "config",  "configs", "data",   "dataset",
                               "lib", "scripts", "common", "core",   "tools", "modules", "train",   "helpers"};
    const std::string module = missing_module_in(line.text);
    return !is_raised_by_package(line) && contains(usual, module.substr(0, module.find('.')));
}

/// Python's argparse prints the same line for --help. After a mistake, it adds a line that names the mistake.
bool is_no_plain_help(const MatchedLine& line) {
    return line.text[line.start] != 'u' || !mentions(line.text, " [-h]");
}

/// GROMACS puts these words on a line of their own, above its message.
bool is_heading(const MatchedLine& line) {
    return trimmed(line.text).size() == line.end - line.start;
}

/// With none at all, the software may be at fault.
bool has_some_gpus(const MatchedLine& line) {
    return line.ends_traceback && parse_number(number_after(line.text.substr(line.end), "")) > 0;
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
            <exception>
        )", is_programs_own_error}, {Role::cause, R"(
            most likely due to a circular import
            cannot import name '*.py)
        )", is_about_own_code}, {Role::complaint, R"(
            ' object has no attribute
            ' object is not subscriptable
            ' object is not callable
            ' object is not iterable
            indices must be integers
            list index out of range
            is out of bounds for axis
            name '*' is not defined
            got an unexpected keyword argument
            required positional argument
            could not be broadcast together
            unsupported operand type(s)
            values to unpack (expected
        )", is_called_an_error}}},
        {.is_any_exception = true, .may_follow_cancellation = true}},
    Problem{"missing-file", Blame::program,
        "A file or a directory does not exist.",
        "Check the path. A relative path starts in the job's directory, which is where you ran sbatch unless the "
        "script changes it.",
        {{{Role::exception, R"(
            FileNotFoundError:
            Error: [Errno 2] No such file or directory
            OSError: *is not a local folder and is not a valid model
            OSError: *does not appear to have a file named
            OSError: Unable to *open file*No such file
        )"}, {Role::cause, R"(
            can't open file '*No such file or directory
            Fatal error: cannot open file '*No such file or directory
            Unable to access jarfile
            EnvironmentFileNotFound:
            Can't open perl script
            MissingInputException
        )"}, {Role::setup, R"(
            : line *: No such file or directory
            bash: *: No such file or directory
            bin/sh: *: No such file or directory
            No rule to make target
            No targets specified and no makefile found
            : .: Can't open
            tar*: Cannot open: No such file
            unzip:*cannot find or open
        )", is_about_no_program}, {Role::complaint, R"(
            No such file or directory
            not exist
            not found
            not find
            not locate
            not open
            Unable to open
            unable to open
            Failed to open
            failed to open
            Error opening
        )", says_that_a_file_is_missing}}},
        {.is_any_exception = true, .lacks_input = true}},
    Problem{"missing-directory", Blame::program,
        "The job writes a file into a directory that does not exist.",
        "Create the directory with `mkdir -p` before the job writes to it.",
        {{{Role::cause, R"(
            Parent directory * does not exist
            Cannot save file into a non-existent directory
            Unable to *create file*No such file or directory
            Could not open stdout file *No such file or directory
        )"}, {Role::exception, R"(
            FileNotFoundError: [Errno 2] No such file or directory
        )", is_raised_by_writing}}}},
    Problem{"own-import", Blame::program,
        "Python cannot find a module that seems to be a part of your own project.",
        "Check the module's name. Start the program from the project's top directory with `python -m`, or add that "
        "directory to PYTHONPATH in the job script.",
        {{{Role::cause, R"(
            ModuleNotFoundError: No module named
        )", names_own_module}, {Role::cause, R"(
            attempted relative import
        )"}}}},
    Problem{"port-in-use", Blame::program,
        "The program's network port is in use, usually by another job on the same node.",
        "Give each job a port of its own: `export MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))`. Pass it to torchrun "
        "or deepspeed as --master_port=$MASTER_PORT, and to accelerate as --main_process_port. Start only one "
        "launcher on each node.",
        {{{Role::likely, R"(
            Address already in use
            address already in use
            EADDRINUSE
            another process is already using port
            another process is already utilizing port
        )"}}}},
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
            Expected object of * but got * for argument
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
            hipErrorIllegalAddress
            Memory access fault by GPU
            HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION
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
        )"}, {Role::likely, "GPUs, but only *\nGPUs but only *", has_some_gpus}}}},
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
            : error: argument -
            : error: one of the arguments
            : error: ambiguous option
            : error: no such option
            environment variable * expected, but not set
            Default process group has not been initialized
            initialize the default process group twice
            before the current process has finished its bootstrapping
            current process has finished its bootstrapping phase
            in SLURM does not match
            not enough slots available
            More processors requested than permitted
            Invalid generic resource (gres) specification
            srun: error: *Requested node configuration is not available
            srun: error: *Memory specification can not be satisfied
            srun: unrecognized option
            All nodes which are allocated for this job are already filled
            A request was made to bind to that would result in binding more
            are mutually exclusive
            Could not override '
            Cannot find primary config
            EOFError: EOF when reading a line
            Error locating target
            Error: Missing option '
            Error: No such option
            Error: Invalid value for
            FATAL Flags parsing error
        )"}, {Role::likely, R"(
            usage: *[-
            Usage: *[-
            .py: error: *
            Placement group creation timed out
        )", is_no_plain_help}, {Role::setup, R"(
            usage: *<*>
            Usage: *<*>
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
            free(): double free
            malloc(): corrupted
            malloc(): invalid
            malloc(): memory corruption
            realloc(): invalid
            munmap_chunk(): invalid
            corrupted size vs. prev_size
            corrupted double-linked list
            buffer overflow detected
            stack smashing detected
            ERROR: AddressSanitizer
            Fortran runtime error
            forrtl: severe
            Floating point exception
            MPI_ABORT was invoked
            application called MPI_Abort
            MPI_ERR_*: invalid
            Invalid rank has value
            after MPI_FINALIZE was invoked
            before MPI_INIT was invoked
            Attempting to use an MPI routine
            ERROR: Lost atoms
            ERROR on proc *(*.cpp:
            ERROR: *(src/*.cpp:
            ERROR: *(../*.cpp:
            Error in user input:
            Inconsistency in user input:
            There is no domain decomposition for
            Error in routine
            ERROR STOP
            Execution halted
            ERROR: LoadError:
            Unrecognized function or variable
            Undefined function *'
            Error in *(line *)
            Exception in thread "main"
            ' panicked at
            panic: runtime error
            FOAM FATAL
            Error termination via
            ORCA finished by error termination
            I REFUSE TO CONTINUE WITH THIS SICK JOB
            amrex::Abort
            Loss is nan
            loss is NaN
            Loss is NaN
            found NaN in local
            Particle coordinate is NaN
            Current loss scale already at minimum
        )"}, {Role::complaint, "Fatal error:", is_heading}}}},
    Problem{"compile-error", Blame::program,
        "The program's own source code does not compile.",
        "Fix the line that the compiler names.",
        {{{Role::likely, R"(
            .cu(*): error
            .cuh(*): error
        )", is_about_own_code}, {Role::likely, R"(
            : error:
            : undefined reference to
            : multiple definition of
        )", names_own_source}}}},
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
            EOFError: Compressed file ended
            EOFError: No data left in file
            GatedRepoError:
            You are trying to access a gated repo
            HTTP Error 401
            HTTP Error 403
            HTTP Error 404
            Error: 401 Client Error
            Error: 403 Client Error
            Error: 404 Client Error
            PermissionError: [Errno 13]
        )"}, {Role::setup, R"(
            gzip: *not in gzip format
            gzip: *unexpected end of file
            tar: Unexpected EOF in archive
            tar: This does not look like a tar archive
        )"}}}},
};
// clang-format on

}  // namespace

std::span<const Problem> program_problems() {
    return program_table;
}

}  // namespace gpuenv::explain
