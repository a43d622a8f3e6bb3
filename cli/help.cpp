#include "base/text.hpp"
#include "command.hpp"

namespace gpuenv::cli {

void require_command(const CLI::App& app, const std::string& name) {
    Strings names;
    for (const CLI::App* command : app.get_subcommands({})) {
        if (command->get_name() == name) return;
        if (!command->get_group().empty()) names.push_back(command->get_name());
    }
    refuse(R"(there is no command {}; did you mean "{}"? (`gpuenv help` lists them all))", quote(name),
           *nearest(name, names));
}

void add_help(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "help", "Show this help, or the help for one command", {"gpuenv help doctor"});
    command.add_option("COMMAND", invocation.name, "The command to explain");
    command.callback([&] {
        const std::string& name = invocation.name;
        if (!name.empty()) require_command(app, name);
        // App::help would give this command's own help, since it is the one that was typed.
        fmt::print("{}", app.get_formatter()->make_help(name.empty() ? &app : app.get_subcommand(name),
                                                        name.empty() ? "gpuenv" : "gpuenv " + name,
                                                        CLI::AppFormatMode::Normal));
    });
}

}  // namespace gpuenv::cli
