#include "health/logbook/evidence.hpp"

#include "base/message.hpp"
#include "command.hpp"

namespace gpuenv::cli {

void add_evidence(CLI::App& app, Invocation& invocation) {
    CLI::App& command =
        add_command(app, "evidence", "Show what a vendor asks for about this node's GPUs and their faults",
                    {"gpuenv evidence", "gpuenv evidence 2 --json"});
    command.add_option("gpu", invocation.name, "Only this GPU: its number, serial number or UUID")->type_name("GPU");
    add_json_flag(command, invocation);
    command.callback([&] {
        const Json evidence = health::gather_evidence(invocation.config(), invocation.name, invocation.environment);
        if (invocation.json) return print_json(evidence);
        fmt::print("{}", health::evidence_text(evidence));
        for (const Json& notice : evidence.at("notices")) tell(notice.get<std::string>());
    });
}

}  // namespace gpuenv::cli
