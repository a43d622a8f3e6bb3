#include "command.hpp"

#include "setup/first_config.hpp"

namespace gpuenv::cli {

void add_init(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("init", "Print a first config, from what is installed on this machine");
    const auto more_places = std::make_shared<Strings>();
    command.add_option("--search", *more_places, "Look in and under this folder too")
        ->type_name("FOLDER")
        ->check(CLI::ExistingDirectory);
    command.callback(
        [&invocation, more_places] { fmt::print("{}", setup::first_config(*more_places, invocation.environment)); });
}

}  // namespace gpuenv::cli
