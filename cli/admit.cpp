// For cli_filter.lua: `gpuenv admit [--partition A,B] -- NAME`. It prints "refused" if none of the partitions allows
// the profile, or "partitions A" if only some do, and says why on standard error. Otherwise it prints nothing.
#include "base/message.hpp"
#include "command.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "config/config_reader.hpp"
#include "slurm/plugstack_file.hpp"

namespace gpuenv::cli {
namespace {

Strings default_partition(const SlurmSite& slurm) {
    for (const std::string& name : words(slurm.ask({"sinfo", "--noheader", "--all", "--format=%P"}).value_or(""))) {
        if (name.ends_with('*')) return {name.substr(0, name.size() - 1)};
    }
    return {};
}

void admit(const Invocation& invocation) {
    if (invocation.after_dashes.size() != 1)
        refuse("`gpuenv admit` is for cli_filter.lua; use `gpuenv list --partition`");
    const std::string& name = invocation.after_dashes.front();
    const SlurmSite slurm(invocation.environment);
    const auto plugin = find_plugin_line(slurm);
    Config config;
    try {
        if (plugin) config = load_config(plugin->config);
    } catch (const ConfigError&) {
        return;
    }
    // The plugin itself reports a broken config, or a name that is no profile's.
    if (!config.names.contains(lowercase(name)) || config.partitions.empty()) return;

    const Strings asked = invocation.partition.empty() ? default_partition(slurm) : split(invocation.partition, ',');
    Strings allowing;
    for (const std::string& partition : asked) {
        try {
            select_profile(config, name, partition);
            allowing.push_back(partition);
        } catch (const Error& error) {
            tell(error.what());
        }
    }
    if (allowing == asked) return;
    if (!allowing.empty()) tell(fmt::format("the job goes only to {}", join(allowing, ", ")));
    fmt::print("{}\n", allowing.empty() ? "refused" : "partitions " + join(allowing, ","));
}

}  // namespace

void add_admit(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("admit")->group("");
    add_partition_option(command, invocation);
    command.callback([&] { admit(invocation); });
}

}  // namespace gpuenv::cli
