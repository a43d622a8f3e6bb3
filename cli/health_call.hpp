#pragma once

#include <gpuenv/gpuenv.h>

#include "command.hpp"

namespace gpuenv::cli {

// `check` and `gate` go through libgpuenv's C API, as any other program would.

/// --duration and --timeout.
void add_time_options(CLI::App& command, Invocation& invocation);
void add_health_options(CLI::App& command, Invocation& invocation);

/// Runs `gpuenv_check_run` or `gpuenv_check_run_gate` with the invocation's options, and prints the report.
Exit call_health(int (*run_checks)(gpuenv_check*), const Invocation& invocation);

}  // namespace gpuenv::cli
