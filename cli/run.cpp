#include "command.hpp"

namespace gpuenv::cli {
namespace {

[[noreturn]] void run_in_profile(const Invocation& invocation) {
    const Strings& command = invocation.after_dashes;
    if (command.empty()) refuse("no command to run; write `gpuenv run NAME -- COMMAND...`");
    const Patch patch = switch_to(
        {.name = invocation.name, .partition = invocation.current_partition(), .command = command}, invocation);
    replace_process(command.front(), command, patched(invocation.environment, patch));
}

}  // namespace

void add_run(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "run", "Run a command in a profile: gpuenv run NAME [--] COMMAND...",
                                    {"gpuenv run cu124 nvcc --version", "gpuenv run auto -- python train.py"});
    command.add_option("NAME", invocation.name, "A profile, ./FILE.json, auto or none")->required();
    add_partition_option(command, invocation);
    command.callback([&] { run_in_profile(invocation); });
}

}  // namespace gpuenv::cli
