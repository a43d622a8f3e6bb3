#include <unistd.h>

#include <cstdio>

#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "env/variables.h"
#include "profile/runtime_links.hpp"
#include "setup/node_check.hpp"

namespace gpuenv::cli {
namespace {

/// gpuenv's own arguments end at "--". They also end where the command of `run NAME COMMAND` starts, so that gpuenv
/// does not take that command's options for its own.
char** end_of_own_arguments(char** first, char** last) {
    Strings words;
    for (char** argument = first + 1; argument < last; ++argument) {
        const std::string_view text = *argument;
        if (text == "--") return argument;
        if (text == "--config" || text == "--partition" || text == "-p") {
            if (argument + 1 < last && argument[1] != std::string_view("--")) ++argument;
        } else if (!text.starts_with('-')) {
            if (words.size() == 2 && words.front() == "run") return argument;
            words.emplace_back(text);
        }
    }
    return last;
}

/// The plugin is asked, since a site may have built it after the command.
std::string version_text() {
    const auto plugin = setup::read_plugin_build(install_tree().plugin);
    return fmt::format("gpuenv " GPUENV_VERSION "\nSlurm: {}\nCUDA: " GPUENV_CUDA,
                       plugin ? plugin->slurm_version : "none, as the plugin is not installed");
}

Exit parse_and_run(int argc, char** argv) {
    Invocation invocation;
    invocation.environment = read_environment(environ);
    char** const last = argv + argc;
    if (argc > 0 && is_runtime(argv[0])) stand_in_for_runtime({argv, last}, invocation.environment);
    char** const rest = end_of_own_arguments(argv, last);
    invocation.after_dashes.assign(rest != last && *rest == std::string_view("--") ? rest + 1 : rest, last);

    CLI::App app("GPU software profiles and health checks for Slurm.", "gpuenv");
    app.set_version_flag("--version", version_text);
    app.add_option("--config", invocation.config_file,
                   fmt::format("Read this config instead of {}", default_config_file))
        ->envname(config_variable)
        ->type_name("FILE");
    app.fallthrough()->require_subcommand(0, 1);
    for (const auto add : {add_list,
                           add_show,
                           add_run,
                           add_env,
                           add_status,
                           add_doctor,
                           add_suggest,
                           add_job,
                           add_explain,
                           add_check,
                           add_gate,
                           add_evidence,
                           add_resume,
                           add_fleet,
                           add_validate,
                           add_init,
                           add_help,
                           add_helper,
                           add_bash_hook_command,
                           add_follow_command,
                           add_container_commands,
                           add_admit}) {
        add(app, invocation);
    }
    app.footer(examples_text({"gpuenv list", "srun --gpuenv=cu124 nvcc --version", "gpuenv help doctor"}));
    try {
        app.parse(static_cast<int>(rest - argv), argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return Exit::fine;
    } catch (const CLI::ParseError& error) {
        const Strings unknown = app.get_subcommands().empty() ? app.remaining() : Strings();
        if (!unknown.empty() && !unknown.front().starts_with('-')) require_command(app, unknown.front());
        // Slurm would drain every node for a mistake in the prolog script.
        throw Error(app.got_subcommand("gate") ? Exit::fine : Exit::usage,
                    fmt::format("{}; `gpuenv --help` shows the usage", error.what()));
    }
    if (app.get_subcommands().empty()) {
        fmt::print(stderr, "{}", app.help());
        return Exit::usage;
    }
    if (std::fflush(stdout) != 0 && !app.got_subcommand("gate")) fail("cannot write the output: {}", errno_text());
    return invocation.status;
}

}  // namespace
}  // namespace gpuenv::cli

int main(int argc, char** argv) {
    using namespace gpuenv;
    try {
        return static_cast<int>(cli::parse_and_run(argc, argv));
    } catch (const Error& error) {
        tell(error.what());
        return static_cast<int>(error.status());
    } catch (const std::exception& error) {
        tell(error.what());
        return static_cast<int>(Exit::unchecked);
    }
}
