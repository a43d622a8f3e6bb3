#include <gpuenv/gpuenv.h>

#include <csignal>

#include "base/message.hpp"
#include "gate/supervisor.hpp"
#include "health_call.hpp"

namespace gpuenv::cli {
namespace {

/// Through the C API, as any other program would.
Exit call_gate(Invocation& invocation) {
    const std::unique_ptr<gpuenv_check, decltype(&gpuenv_check_free)> check(gpuenv_check_new(), gpuenv_check_free);
    invocation.options["config"] = invocation.config_file;
    for (const auto& [name, value] : invocation.options) {
        if (gpuenv_check_set(check.get(), name.c_str(), value.c_str()) != GPUENV_FINE)
            refuse("{}", gpuenv_check_error(check.get()));
    }
    gpuenv_check_on_message(check.get(), [](const char* line, void*) { tell(line); }, nullptr);
    const auto status = static_cast<Exit>(gpuenv_check_run_gate(check.get()));
    const char* report = gpuenv_check_report(check.get(), invocation.json ? "json" : "text");
    if (report == nullptr) fail("{}", gpuenv_check_error(check.get()));
    (void)std::fputs(report, stdout);
    return status;
}

}  // namespace

void add_gate(CLI::App& app, Invocation& invocation) {
    CLI::App& command =
        add_command(app, "gate", "Check a job's GPUs from Slurm's prolog, and drain the node if one is faulty",
                    {"gpuenv gate --level passive"});
    add_health_options(command, invocation);
    add_value_option(command, invocation, "mode", "observe", "Drain nothing, whatever the config says");
    add_value_option(command, invocation, "nhc", "SECONDS", "For check_gpuenv in NHC: end within this time");
    command.callback([&] {
        // To Slurm, any status but 0 means a bad node, so no trouble of the gate's own may end it another way.
        (void)std::signal(SIGPIPE, SIG_IGN);
        try {
            invocation.status = call_gate(invocation);
        } catch (const std::exception& error) {
            tell(error.what());
        }
    });
    add_worker(app, invocation, "gate-worker", gate::serve_as_gate_worker);
}

}  // namespace gpuenv::cli
