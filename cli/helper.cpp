// The plugin's helper for "auto", which needs more than belongs inside Slurm: `gpuenv --config FILE helper --
// PARTITION COMMAND...`. It reads the job's environment on standard input, and writes the patch on standard output.
// Standard error has the notices, one a line, or else the error.
#include <iostream>
#include <iterator>

#include "auto/auto_choice.hpp"
#include "command.hpp"
#include "config/catalog.hpp"
#include "config/node_rules.hpp"
#include "slurm/told_features.hpp"

namespace gpuenv::cli {
namespace {

void serve_plugin(Invocation& invocation) {
    if (invocation.after_dashes.empty()) refuse("`gpuenv helper` is for the Slurm plugin; use `gpuenv env auto`");
    const Environment job = parse_environment(std::string(std::istreambuf_iterator<char>(std::cin), {}));
    const Strings command(invocation.after_dashes.begin() + 1, invocation.after_dashes.end());
    try {
        Activation activation = activate_auto(for_task(invocation.config(), job),
                                              {.name = automatic_profile,
                                               .partition = invocation.after_dashes[0],
                                               .chosen_by = ChosenBy::automatic,
                                               .command = command},
                                              job);
        for (const std::string& line : lines_to_tell(activation.notices, job))
            fmt::print(stderr, "{}\n", printable(line));
        add_patch(activation.patch, features_to_pass_on(job));
        fmt::print("{}", serialize(activation.patch));
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}\n", error.what());
        invocation.status = Exit::problem;
    }
}

}  // namespace

void add_helper(CLI::App& app, Invocation& invocation) {
    app.add_subcommand("helper")->group("")->callback([&] { serve_plugin(invocation); });
}

}  // namespace gpuenv::cli
