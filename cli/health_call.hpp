#pragma once

#include "command.hpp"
#include "health/check_call.hpp"

namespace gpuenv::cli {

/// --duration and --timeout.
void add_time_options(CLI::App& command, Invocation& invocation);
void add_health_options(CLI::App& command, Invocation& invocation);

/// Its progress goes to standard error.
health::CheckRequest health_request(const Invocation& invocation);
/// Adds a hidden subcommand that takes `CheckRequest::worker_command`.
void add_worker(CLI::App& app, const Invocation& invocation, const char* name, void (*serve)(health::CheckRequest));

}  // namespace gpuenv::cli
