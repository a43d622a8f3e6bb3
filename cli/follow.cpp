// `gpuenv follow -- FILE ARGUMENTS...` is not for people. The preload library runs it in place of the program in FILE,
// when no bash hook has seen what the script chose. Whatever happens, it must then become that program.
#include "base/deadline.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "env/active_profile.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "profile/defaults/following.hpp"
#include "profile/defaults/making_room.hpp"

namespace gpuenv::cli {
namespace {

/// Where a module system's own arguments start: `lmod SHELL ...`, or `tclsh modulecmd.tcl SHELL ...`.
Strings::const_iterator module_systems_arguments(const Strings& arguments) {
    const auto last = arguments.begin() + std::min<std::ptrdiff_t>(2, std::ssize(arguments));
    const auto program = std::find_if(arguments.begin(), last, [](const Path& word) {
        return word.filename() == "lmod" || word.filename() == "modulecmd.tcl";
    });
    return program == last ? arguments.end() : program + 1;
}

/// The shell is about to evaluate what the module system prints, so it takes gpuenv's changes too.
void before_module_system(const Strings& words, ActiveProfile& active, Environment& environment) {
    // Lmod's scripts for the shells of sh's family say only "shell".
    const auto syntax = shell_syntaxes.find(words.front() == "shell" || words.front() == "ksh" ? "sh" : words.front());
    if (syntax == shell_syntaxes.end()) return;
    const Environment before = environment;
    follow_script(active, environment);
    if (is_under_default(environment)) make_room({words.begin() + 1, words.end()}, active, environment);
    fmt::print("{}", shell_code(difference(before, environment), before, syntax->second));
    (void)std::fflush(stdout);
}

Environment followed(const Strings& arguments, Environment environment) {
    auto active = read_active_profile(environment);
    if (!active) return environment;
    const Deadline deadline(longest_activation(nullptr, chosen_by(environment)), default_file_timeout,
                            "following the script's choices");
    if (const auto words = module_systems_arguments(arguments); words != arguments.end()) {
        before_module_system({words, arguments.end()}, *active, environment);
    } else {
        follow_script(*active, environment);
    }
    return environment;
}

[[noreturn]] void follow_and_start(const Invocation& invocation) {
    const Strings& words = invocation.after_dashes;
    if (words.size() < 2) refuse("this command is only for gpuenv's preload library");
    const Path file = words.front();
    const Strings arguments(words.begin() + 1, words.end());
    Environment environment = invocation.environment;
    try {
        environment = followed(arguments, environment);
    } catch (const Error& error) {
        tell(error.what());
    }
    // Either keeps the preload library from sending the program here again.
    note_watched(environment);
    if (module_systems_arguments(arguments) != arguments.end()) environment[unwatched_variable] = "1";
    replace_process(file.has_parent_path() ? file : "." / file, arguments, environment);
}

}  // namespace

void add_follow_command(CLI::App& app, Invocation& invocation) {
    app.add_subcommand("follow")->group("")->callback([&] { follow_and_start(invocation); });
}

}  // namespace gpuenv::cli
