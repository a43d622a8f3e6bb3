#include "health_call.hpp"

namespace gpuenv::cli {

void add_check(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "check", "Check this job's GPUs, CUDA and NCCL",
                                    {"srun -p gpu -G 1 gpuenv check", "gpuenv check --level deep --duration 60"});
    add_health_options(command, invocation);
    add_value_option(command, invocation, "nodes", "all|this",
                     "With \"this\", skip the all-reduce between nodes; the default is \"all\"");
    command.callback([&] {
        invocation.options.emplace("nodes", "all");
        invocation.status = call_health(gpuenv_check_run, invocation);
    });
}

}  // namespace gpuenv::cli
