#include "health_call.hpp"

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

health::CheckRequest health_request(const Invocation& invocation) {
    health::CheckRequest request;
    request.config = invocation.config_file;
    request.environment = invocation.environment;
    request.show_progress = tell;
    for (const auto& [option, value] : invocation.options) request.set(option, value);
    return request;
}

void add_worker(CLI::App& app, const Invocation& invocation, const char* name, void (*serve)(health::CheckRequest)) {
    CLI::App* worker = app.add_subcommand(name)->group("");
    const CLI::Option* caller = worker->add_option("CALLER")->required();
    worker->callback([&invocation, caller, serve] {
        health::CheckRequest request = health_request(invocation);
        request.caller = caller->as<int>();
        const Strings& words = invocation.after_dashes;
        for (std::size_t at = 1; at < words.size(); at += 2) request.set(words[at - 1], words[at]);
        serve(request);
    });
}

}  // namespace gpuenv::cli
