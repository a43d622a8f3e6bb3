#include <unistd.h>

#include <cerrno>

#include "base/message.hpp"
#include "base/subprocess.hpp"
#include "command.hpp"

namespace gpuenv::cli {
namespace {

[[noreturn]] void run_in_profile(const Invocation& invocation) {
    const Strings& command = invocation.after_dashes;
    if (command.empty()) refuse("no command to run; write `gpuenv run NAME -- COMMAND...`");
    const Patch patch =
        switch_to({invocation.name, invocation.current_partition(), false, ChosenBy::name, command}, invocation);
    const Strings entries = to_entries(patched(invocation.environment, patch));
    auto environment = c_strings(entries);
    environ = environment.data();  // So that the command is looked up on the profile's PATH.
    execvp(command.front().c_str(), c_strings(command).data());

    const int status = errno == ENOENT ? 127 : 126;  // As a shell has it.
    tell(fmt::format("cannot run {}: {}", quote(command.front()), errno_text()));
    _exit(status);
}

}  // namespace

void add_run(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "run", "Run a command in a profile: gpuenv run NAME [--] COMMAND...",
                                    {"gpuenv run cu124 nvcc --version", "gpuenv run auto -- python train.py"});
    command.add_option("NAME", invocation.name, "A profile, auto or none")->required();
    add_partition_option(command, invocation);
    command.callback([&] { run_in_profile(invocation); });
}

}  // namespace gpuenv::cli
