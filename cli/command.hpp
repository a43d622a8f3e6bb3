#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "base/error.hpp"
#include "base/json.hpp"
#include "config/config.hpp"
#include "env/environment.hpp"
#include "launch/activation.hpp"

namespace gpuenv::cli {

/// The command line, and the environment that it came with.
struct Invocation {
    std::string config_file;
    std::string name;
    std::string partition;
    bool json = false;
    TextMap options;       ///< The others that were given, by name.
    Strings after_dashes;  ///< What follows "--", or `run`'s command, untouched by the parser.
    Environment environment;
    Exit status = Exit::fine;

    [[nodiscard]] Path config_path() const { return config_file.empty() ? default_config_file : config_file; }
    [[nodiscard]] Config config() const;
    [[nodiscard]] Value option(std::string_view option_name) const { return lookup(options, option_name); }
    /// --partition, or else the one that this job runs in.
    [[nodiscard]] std::string current_partition() const;
};

/// Adds a subcommand whose --help ends with these command lines.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary, const Strings& examples);
std::string examples_text(const Strings& examples);
void add_json_flag(CLI::App& command, Invocation& invocation);
void add_partition_option(CLI::App& command, Invocation& invocation);
/// Adds `--NAME VALUE`, which goes to `invocation.options[NAME]`.
CLI::Option* add_value_option(CLI::App& command, Invocation& invocation, const std::string& name,
                              const std::string& value_name, const std::string& help);
void add_switch(CLI::App& command, Invocation& invocation, const std::string& name, const std::string& help);
/// Throws with the nearest name if there is no such subcommand.
void require_command(const CLI::App& app, const std::string& name);
void print_json(const Json& document);
/// Escapes control characters.
void print_line(std::string_view text);
/// Lines up the columns, and escapes control characters.
void print_table(const std::vector<Strings>& rows);
/// The change that moves this process's environment to the requested profile. Prints the notices.
Patch switch_to(const ProfileRequest& request, const Invocation& invocation);
/// Becomes `program`, or exits as a shell would. A name without a slash is looked up on the new PATH.
[[noreturn]] void replace_process(const std::string& program, const Strings& arguments, const Environment& environment);
/// What the command does when it is called as "apptainer" or "singularity".
[[noreturn]] void stand_in_for_runtime(const Strings& arguments, const Environment& job);

void add_list(CLI::App& app, Invocation& invocation);
void add_show(CLI::App& app, Invocation& invocation);
void add_run(CLI::App& app, Invocation& invocation);
void add_env(CLI::App& app, Invocation& invocation);
void add_status(CLI::App& app, Invocation& invocation);
void add_doctor(CLI::App& app, Invocation& invocation);
void add_suggest(CLI::App& app, Invocation& invocation);
void add_job(CLI::App& app, Invocation& invocation);
void add_explain(CLI::App& app, Invocation& invocation);
void add_check(CLI::App& app, Invocation& invocation);
void add_gate(CLI::App& app, Invocation& invocation);
void add_evidence(CLI::App& app, Invocation& invocation);
void add_resume(CLI::App& app, Invocation& invocation);
void add_fleet(CLI::App& app, Invocation& invocation);
void add_validate(CLI::App& app, Invocation& invocation);
void add_init(CLI::App& app, Invocation& invocation);
void add_help(CLI::App& app, Invocation& invocation);
void add_helper(CLI::App& app, Invocation& invocation);
void add_bash_hook_command(CLI::App& app, Invocation& invocation);
void add_follow_command(CLI::App& app, Invocation& invocation);
void add_container_commands(CLI::App& app, Invocation& invocation);
void add_admit(CLI::App& app, Invocation& invocation);

}  // namespace gpuenv::cli
