#include "base/message.hpp"
#include "command.hpp"
#include "rules/catalog.hpp"
#include "rules/choice.hpp"
#include "rules/shell_code.hpp"
#include "switching.hpp"

namespace gpuenv::cli {
namespace {

Value name_to_apply(const Invocation& invocation, const std::string& partition) {
    if (!invocation.name.empty()) return invocation.name;
    if (Value active = lookup(invocation.environment, "GPUENV_PROFILE")) return active;
    // As in salloc's shell, where the job has a profile that nothing has applied yet.
    if (Value asked = name_for_step(std::nullopt, invocation.environment, partition)) return asked;
    if (partition.empty()) return std::nullopt;
    const Config config = invocation.config();
    return Catalog(config, partition).default_name();
}

void print_env(const Invocation& invocation) {
    const std::string partition = invocation.current_partition();
    const Value name = name_to_apply(invocation, partition);
    if (!name) tell("no profile is active, so there is nothing to put back; `gpuenv env NAME` starts one");
    const Patch patch = name ? switch_to({*name, partition, /*repair=*/true}, invocation) : Patch();
    if (!invocation.json) {
        fmt::print("{}", shell_code(patch));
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
    add_json_flag(command, invocation);
    command.callback([&] { print_env(invocation); });
}

}  // namespace gpuenv::cli
