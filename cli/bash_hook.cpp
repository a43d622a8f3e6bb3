// What a job's bash evaluates. It is not for people.
//   gpuenv bash-hook functions                              it has lost the profile's functions
//   gpuenv bash-hook path                                   PATH or CUDA_HOME has changed
//   gpuenv bash-hook sets -- NAMES...                       it is about to set these variables
//   gpuenv bash-hook before-module -- ARGUMENTS...          it is about to run `module`, under a default
//   gpuenv bash-hook module -- LOADEDMODULES ARGUMENTS...   `module` has changed that list
//   gpuenv bash-hook purged -- VERB LOADEDMODULES           the script has gone on after a purge
#include "profile/bash_hook.hpp"

#include "base/deadline.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "launch/activation.hpp"
#include "profile/defaults/following.hpp"
#include "profile/defaults/making_room.hpp"
#include "profile/modules/inherited_tree.hpp"

namespace gpuenv::cli {
namespace {

/// A script's next lines may put a purge right, so its bash asks again later. A prompt has no next line.
void print_purge_check(const Strings& words) {
    const Strings purges{"purge", "reset", "restore", "r", "clear"};
    const auto verb = std::find_first_of(words.begin() + 1, words.end(), purges.begin(), purges.end());
    if (verb == words.end()) return;
    fmt::print(R"(if [[ ${{_gpuenv_watches-0}} -gt 0 ]]; then [[ -n ${{_gpuenv_purge-}} ]] || _gpuenv_purge=({0} {1}))"
               "\n"
               R"(else "$GPUENV_COMMAND" bash-hook purged -- {0} {1} >/dev/null 2>&9 || :; fi)"
               "\n",
               *verb, shell_quote(words[0]));
}

void after_module_command(ActiveProfile& active, Environment& environment) {
    follow_script(active, environment);
    forget_removed_functions(active, environment);
    write_active_profile(active, environment);

    // Only the shell knows which of the functions that are not exported it still has.
    Strings unexported = functions_defined_by(text_of(environment, unexported_functions_variable));
    for (std::string& function : unexported) function = shell_word(function);
    if (!unexported.empty())
        fmt::print("{}=$(declare -f -- {} || :)\n", unexported_functions_variable, join(unexported, " "));
}

void serve_bash(const Invocation& invocation) {
    Environment wanted = invocation.environment;
    auto active = read_active_profile(wanted);
    if (!active) return;
    const Deadline deadline(longest_activation(nullptr, chosen_by(wanted)), default_file_timeout,
                            "following the script's choices");
    const std::string& event = invocation.name;
    const Strings& words = invocation.after_dashes;
    const bool is_after_module = event == "module" && !words.empty();
    if (event == "functions") {
        restore_functions(*active, wanted);
        add_bash_hook(*active, wanted);
    } else if (event == "path") {
        follow_with_modules(*active, wanted);
    } else if (event == "sets") {
        for (const std::string& name : except(words, active->set_by_script)) active->set_by_script.push_back(name);
        write_active_profile(*active, wanted);
    } else if (event == "before-module") {
        make_room(words, *active, wanted);
    } else if (is_after_module) {
        keep_node_tree(words, *active, wanted);
        after_module_command(*active, wanted);
    } else if (event == "purged" && words.size() == 2) {
        if (const Value notice = purge_notice(*active, words[0], words[1], wanted)) tell(*notice);
    }
    fmt::print("{}", shell_code(difference(invocation.environment, wanted), invocation.environment));
    if (is_after_module) print_purge_check(words);
}

}  // namespace

void add_bash_hook_command(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("bash-hook")->group("");
    command.add_option("EVENT", invocation.name)->required();
    command.callback([&] { serve_bash(invocation); });
}

}  // namespace gpuenv::cli
