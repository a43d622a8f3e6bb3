#include "health_call.hpp"

#include <cstdio>

#include "base/message.hpp"

namespace gpuenv::cli {

void add_time_options(CLI::App& command, Invocation& invocation) {
    add_value_option(command, invocation, "duration", "SECONDS", "How long the stress test of the deep level runs");
    add_value_option(command, invocation, "timeout", "SECONDS",
                     "How long a check may make no progress before it counts as hung");
}

void add_health_options(CLI::App& command, Invocation& invocation) {
    add_value_option(command, invocation, "level", "LEVEL", "How much to check: passive, quick or deep");
    add_time_options(command, invocation);
    add_json_flag(command, invocation);
}

Exit call_health(int (*run_checks)(gpuenv_check*), const Invocation& invocation) {
    const std::unique_ptr<gpuenv_check, decltype(&gpuenv_check_free)> check(gpuenv_check_new(), gpuenv_check_free);
    auto options = invocation.options;
    options["config"] = invocation.config_file;
    for (const auto& [name, value] : options) {
        if (gpuenv_check_set(check.get(), name.c_str(), value.c_str()) != GPUENV_FINE) {
            refuse("{}", gpuenv_check_error(check.get()));
        }
    }
    gpuenv_check_on_message(check.get(), [](const char* line, void*) { tell(line); }, nullptr);
    const auto status = static_cast<Exit>(run_checks(check.get()));
    const char* report = gpuenv_check_report(check.get(), invocation.json ? "json" : "text");
    if (report == nullptr) throw Error(status, gpuenv_check_error(check.get()));
    (void)std::fputs(report, stdout);  // `main` reports a failure to write.
    // Freeing the handle lets the step's other tasks exit, and Slurm may then end this one.
    if (run_checks == gpuenv_check_run && std::fflush(stdout) != 0) fail("cannot write the output: {}", errno_text());
    return status;
}

}  // namespace gpuenv::cli
