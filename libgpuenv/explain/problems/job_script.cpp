// The job script's own commands.
#include "base/text.hpp"
#include "explain/line_facts.hpp"

namespace gpuenv::explain {
namespace {

bool is_raised_by_subprocess(const MatchedLine& line) {
    return mentions(line.frames.last, ", in _execute_child");
}

/// A line that should have continued the one before it starts with an option.
bool names_an_option(const MatchedLine& line) {
    const std::string_view before = line.text.substr(0, line.text.rfind(": ", line.end - 1));
    const std::size_t colon = before.rfind(": ");
    return colon != std::string_view::npos && trimmed(before.substr(colon + 2)).starts_with('-');
}

/// No software has such a command: a number, a shell's word with a capital letter, or a line of Python.
bool names_no_real_command(const MatchedLine& line) {
    constexpr std::array shell_words{"export", "module", "source", "echo", "cd", "set", "srun", "conda"};
    const std::string_view before = line.text.substr(0, line.text.rfind(": ", line.end - 1));
    const std::string name(before.substr(std::min(before.rfind(": ") + 2, before.size())));
    const std::string small = lowercase(name);
    return name.find_first_not_of("0123456789.") == std::string::npos || name == "import" || name == "from" ||
           (small != name && contains(shell_words, small));
}

// clang-format off
constexpr std::array job_script_table{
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
            module: command not found
            module: not found
            : ml: command not found
        )"}}},
        {.prepares = true}},
    Problem{"activation-failed", Blame::environment,
        "A Python environment could not be activated, so the job ran without it.",
        "Check its path. For conda, first source etc/profile.d/conda.sh, or give a profile a `python` setting.",
        {{{Role::setup, R"(
            Run 'conda init' before
            has not been properly configured to use 'conda
            Could not find conda environment
            Not a conda environment
            DirectoryNotACondaEnvironmentError
            activate: No such file or directory
            /conda.sh: No such file or directory
            bin/conda: No such file or directory
            conda: command not found
            mamba: command not found
            activate: command not found
            conda: not found
            source: not found
        )"}}},
        {.prepares = true}},
    Problem{"command-not-found", Blame::environment,
        "A command was not found.",
        "Check its spelling, and that the job loads the module or activates the environment that has it.",
        {{{Role::cause, R"(
            execve(): *No such file or directory
            execvp error on file *No such file or directory
            executable file not found in $PATH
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
        )", is_raised_by_subprocess}}},
        {.lacks_input = true}},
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
    Problem{"install-failed", Blame::environment,
        "A package could not be installed, so the job ran without it.",
        "Install the packages once, on a login node and into an environment of your own. In the job, only activate it.",
        {{{Role::setup, R"(
            ERROR: Can not perform a '--user' install
            ERROR: Could not find a version that satisfies
            ERROR: No matching distribution found
            ERROR: Could not install packages
            ERROR: Could not open requirements file
            ERROR: Could not build wheels
            ERROR: Failed building wheel
            ERROR: Failed to build installable wheels
            ERROR: Cannot install *conflicting dependencies
            ERROR: ResolutionImpossible
            error: externally-managed-environment
            error: metadata-generation-failed
            error: subprocess-exited-with-error
            PackagesNotFoundError:
            ResolvePackageNotFound:
            UnsatisfiableError:
            CondaEnvException:
            CondaValueError:
            CondaVerificationError:
            SpecNotFound:
            NoWritableEnvsDirError:
            EnvironmentNotWritableError:
        )"}}},
        {.prepares = true}},
    Problem{"container-failed", Blame::environment,
        "The job's container did not start.",
        "Check the image's path, and that every directory that you bind into it exists on the compute nodes.",
        {{{Role::likely, R"(
            FATAL: *could not open image
            FATAL: *container creation failed
            FATAL: *Unable to handle docker://
            pyxis: couldn't start container
            pyxis: failed to import docker image
        )"}}}},
    Problem{"no-license", Blame::environment,
        "The program could not get a license.",
        "Check that the job loads the program's module, and ask the admin whether a license is free.",
        {{{Role::likely, R"(
            License checkout failed
            License Manager Error
            Licensed number of users already reached
            Cannot connect to license server
            GurobiError: *icense
        )"}}}},
    Problem{"broken-line", Blame::program,
        "The shell ran an option as a command, so the command above it ran without its options.",
        "In the job script, end the line above this option with a backslash. No space, comment or empty line may "
        "follow the backslash. Windows line ends break it too, and `dos2unix SCRIPT` converts them.",
        {{{Role::cause, R"(
            : command not found
            : not found
            line *: No such file or directory
        )", names_an_option}}},
        {.is_reported_late = true}},
    Problem{"script-error", Blame::program,
        "The job script has a mistake.",
        "Look at the line that the shell names. `bash -n SCRIPT` checks the syntax, and `dos2unix SCRIPT` converts "
        "Windows line ends.",
        {{{Role::setup, R"(
            line *: syntax error
            line *: unexpected EOF while looking for
            line *: unbound variable
            line *: bad substitution
            line *: ambiguous redirect
            \r': command not found
            SBATCH: command not found
        )"}, {Role::setup, R"(
            line *: command not found
        )", names_no_real_command}, {Role::cause, R"(
            execve(): bad interpreter(bin/*No such file or directory
            execve(): bad interpreter(usr/*No such file or directory
        )"}}}},
    Problem{"not-executable", Blame::program,
        "The job script may not run or open a file.",
        "If it is a program or a script, run `chmod +x` on it. Otherwise check its path and its owner with "
        "`ls -ld`.",
        {{{Role::cause, R"(
            execve(): *Permission denied
            execvp error on file *Permission denied
            unable to launch the specified application as it could not access
        )"}, {Role::setup, R"(
            : line *: Permission denied
            : line *: Is a directory
            bash: *: Permission denied
            bin/sh: *: Permission denied
        )"}}},
        {.lacks_input = true}},
};
// clang-format on

}  // namespace

std::span<const Problem> job_script_problems() {
    return job_script_table;
}

}  // namespace gpuenv::explain
