#include "base/message.hpp"
#include "command.hpp"
#include "config/catalog.hpp"
#include "env/shell_code.hpp"
#include "profile/choice.hpp"
#include "switching.hpp"

namespace gpuenv::cli {
namespace {

/// Its name is empty if there is nothing to apply.
Request request_of(const Invocation& invocation) {
    const Environment& now = invocation.environment;
    const std::string partition = invocation.current_partition();
    const auto repair = [&](const std::string& name, ChosenBy how) { return Request{name, partition, true, how}; };
    if (!invocation.name.empty()) return repair(invocation.name, ChosenBy::name);
    if (const Value active = lookup(now, "GPUENV_PROFILE")) return repair(*active, chosen_by(now));
    // As in salloc's shell, where the job has a profile that nothing has applied yet.
    if (const Value asked = name_for_step(std::nullopt, now, partition)) return repair(*asked, ChosenBy::name);
    if (partition.empty()) return {};
    const Config config = invocation.config();
    return repair(Catalog(config, partition).default_name().value_or(""), ChosenBy::partition_default);
}

const std::map<std::string, ShellSyntax> syntaxes{{"sh", ShellSyntax::sh},    {"bash", ShellSyntax::sh},
                                                  {"zsh", ShellSyntax::sh},   {"csh", ShellSyntax::csh},
                                                  {"tcsh", ShellSyntax::csh}, {"fish", ShellSyntax::fish}};

void print_env(const Invocation& invocation) {
    const Request request = request_of(invocation);
    if (request.name.empty())
        tell("no profile is active, so there is nothing to put back; `gpuenv env NAME` starts one");
    const Patch patch = request.name.empty() ? Patch() : switch_to(request, invocation);
    if (!invocation.json) {
        fmt::print("{}",
                   shell_code(patch, invocation.environment, syntaxes.at(invocation.option("shell").value_or("sh"))));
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
    CLI::App& command = *app.add_subcommand("env", "Print shell code for a profile: eval \"$(gpuenv env)\"");
    command.add_option("NAME", invocation.name, "A profile, auto or none; by default, the job's");
    add_partition_option(command, invocation);
    add_value_option(command, invocation, "shell", "SHELL", "Whose syntax to print; sh is the default")
        ->check(CLI::IsMember(syntaxes));
    add_json_flag(command, invocation);
    command.callback([&] { print_env(invocation); });
}

}  // namespace gpuenv::cli
