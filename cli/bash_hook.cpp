// What a job's bash evaluates: `gpuenv bash-hook functions` when it has lost the profile's functions, and
// `gpuenv bash-hook module -- LOADEDMODULES ARGUMENTS...` after a `module` command has changed that list.
#include "profile/bash_hook.hpp"

#include "base/deadline.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "env/shell_code.hpp"
#include "profile/activation.hpp"
#include "profile/after_module.hpp"

namespace gpuenv::cli {
namespace {

void after_module_command(UndoRecord& record, const Strings& words, Environment& environment) {
    const Deadline deadline(longest_activation(nullptr), default_file_timeout, "looking for the modules' toolkit");
    if (const Value notice = purge_notice(record, {words.begin() + 1, words.end()}, words[0], environment))
        tell(*notice);
    follow_toolkit(record, environment);
    forget_removed_functions(record, environment);
    write_record(record, environment);

    // Only the shell knows which of the functions that are not exported it still has.
    Strings unexported = functions_defined_by(text_of(environment, unexported_functions_variable));
    for (std::string& function : unexported) function = shell_word(function);
    if (!unexported.empty())
        fmt::print("{}=$(declare -f -- {} || :)\n", unexported_functions_variable, join(unexported, " "));
}

void serve_bash(const Invocation& invocation) {
    Environment wanted = invocation.environment;
    auto record = read_record(wanted);
    if (!record) return;
    if (invocation.name == "functions") {
        restore_functions(*record, wanted);
        add_bash_hook(*record, wanted);
    } else if (invocation.name == "module" && !invocation.after_dashes.empty()) {
        after_module_command(*record, invocation.after_dashes, wanted);
    }
    fmt::print("{}", shell_code(difference(invocation.environment, wanted), invocation.environment));
}

}  // namespace

void add_bash_hook_command(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("bash-hook")->group("");
    command.add_option("EVENT", invocation.name)->required();
    command.callback([&] { serve_bash(invocation); });
}

}  // namespace gpuenv::cli
