// What a job's bash evaluates: `gpuenv bash-hook functions` when it has lost the profile's functions, and
// `gpuenv bash-hook module -- LOADEDMODULES ARGUMENTS...` after a `module` command has changed that list.
#include "stack/bash_hook.hpp"

#include "base/deadline.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "rules/shell_code.hpp"
#include "stack/activation.hpp"
#include "stack/after_module.hpp"
#include "stack/modules.hpp"

namespace gpuenv::cli {
namespace {

void serve_bash(const Invocation& invocation) {
    const Strings& words = invocation.after_dashes;
    Environment wanted = invocation.environment;
    auto record = read_record(wanted);
    if (!record) return;
    if (invocation.name == "functions") {
        restore_functions(*record, wanted);
        add_bash_hook(*record, wanted);
    } else if (invocation.name == "module" && !words.empty()) {
        const Deadline deadline(longest_activation(nullptr), default_file_timeout, "looking for the modules' toolkit");
        if (const Value notice = purge_notice(*record, {words.begin() + 1, words.end()}, words[0], wanted))
            tell(*notice);
        if (!modules_lost(*record, entries_of(wanted, "LOADEDMODULES")).empty())
            wanted.erase(unexported_functions_variable);
        follow_toolkit(*record, wanted);
    }
    fmt::print("{}", shell_code(difference(invocation.environment, wanted)));
}

}  // namespace

void add_bash_hook_command(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("bash-hook")->group("");
    command.add_option("EVENT", invocation.name)->required();
    command.callback([&] { serve_bash(invocation); });
}

}  // namespace gpuenv::cli
