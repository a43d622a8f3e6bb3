#include <csignal>
#include <iostream>
#include <iterator>

#include "base/message.hpp"
#include "gate/supervisor.hpp"
#include "health_call.hpp"

namespace gpuenv::cli {

void add_gate(CLI::App& app, Invocation& invocation) {
    CLI::App& command =
        add_command(app, "gate", "Check a job's GPUs from Slurm's prolog, and drain the node if one is faulty",
                    {"gpuenv gate --level passive"});
    add_health_options(command, invocation);
    command.callback([&] {
        // To Slurm, any status but 0 means a bad node, so no trouble of the gate's own may end it another way.
        (void)std::signal(SIGPIPE, SIG_IGN);
        try {
            invocation.status = call_health(gpuenv_check_run_gate, invocation);
        } catch (const std::exception& error) {
            tell(error.what());
        }
    });
    app.add_subcommand("gate-worker")->group("")->callback([&] {
        gate::serve_as_gate_worker(std::string(std::istreambuf_iterator<char>(std::cin), {}), invocation.environment);
    });
}

}  // namespace gpuenv::cli
