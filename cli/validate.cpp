#include "base/message.hpp"
#include "command.hpp"
#include "config/config_reader.hpp"
#include "gate/node_settings.hpp"
#include "profile/scripts/read_only.hpp"
#include "setup/node_check.hpp"

namespace gpuenv::cli {
namespace {

void validate(Invocation& invocation) {
    const bool on_node = invocation.option("node").has_value();
    setup::NodeReport report;
    try {
        const Config config = invocation.config();
        if (const Value warning = gate::broken_gate_warning(config)) report.warnings.push_back(*warning);
        if (!config.problems.empty()) throw ConfigError(config.problems);
        const ReadOnly read_only(config);
        if (on_node) report = setup::check_node(config, invocation.environment);
        if (!read_only.left_out().empty()) report.warnings.push_back(not_run_text(read_only.left_out()));
        if (report.has_unchecked_profile) invocation.status = Exit::unchecked;
        if (!report.problems.empty()) invocation.status = Exit::problem;
    } catch (const ConfigError& error) {
        report.problems = error.problems();
        invocation.status = Exit::usage;
    }
    if (invocation.json)
        return print_json(
            {{"valid", report.problems.empty()}, {"problems", report.problems}, {"warnings", report.warnings}});
    for (const std::string& problem : report.problems) tell(problem);
    for (const std::string& warning : report.warnings) tell("warning: " + warning);
    if (report.problems.empty()) {
        const char* node =
            report.has_unchecked_profile ? ", but a profile could not be checked" : ", and this node is set up for it";
        fmt::print("{} is valid{}.\n", printable(invocation.config_path().native()), on_node ? node : "");
    }
}

}  // namespace

void add_validate(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "validate", "Check the config for mistakes",
                                    {"gpuenv validate", "gpuenv --config new.json validate --node"});
    add_switch(command, invocation, "node",
               "Also try each profile on this node, and check Slurm's settings and the owners of files");
    add_json_flag(command, invocation);
    command.callback([&] { validate(invocation); });
}

}  // namespace gpuenv::cli
