#include "base/message.hpp"
#include "command.hpp"
#include "env/shell_code.hpp"
#include "launch/which_profile.hpp"

namespace gpuenv::cli {
namespace {

void print_env(const Invocation& invocation) {
    const std::string partition = invocation.current_partition();
    Config config;
    const Selection selection =
        which_profile(Purpose::repair, invocation.name.empty() ? Value() : invocation.name, partition,
                      invocation.environment, [&]() -> const Config& { return config = invocation.config(); });
    if (!selection.name)
        tell("no profile is active, so there is nothing to repair; `gpuenv env NAME` applies a profile");
    const Patch patch =
        selection.name
            ? switch_to(
                  {.name = *selection.name, .partition = partition, .repair = true, .chosen_by = selection.chosen_by},
                  invocation)
            : Patch();
    if (!invocation.json) {
        fmt::print("{}", shell_code(patch, invocation.environment,
                                    shell_syntaxes.at(invocation.option("shell").value_or("sh"))));
        return;
    }
    Json document{{"set", Json::object()}, {"unset", Json::array()}};
    for (const auto& [variable, value] : patch) {
        if (value) document["set"][variable] = *value;
        if (!value) document["unset"].push_back(variable);
    }
    print_json(document);
}

}  // namespace

void add_env(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(
        app, "env", "Print shell code that applies a profile, or repairs the active one",
        {"eval \"$(gpuenv env cu124)\"", "eval \"$(gpuenv env)\"", "gpuenv env --shell fish cu124 | source"});
    command.add_option("NAME", invocation.name,
                       "A profile, ./FILE.json, auto or none; the default is the job's profile");
    add_partition_option(command, invocation);
    add_value_option(command, invocation, "shell", "SHELL", "The shell to print code for; the default is sh")
        ->check(CLI::IsMember(shell_syntaxes));
    add_json_flag(command, invocation);
    command.callback([&] { print_env(invocation); });
}

}  // namespace gpuenv::cli
