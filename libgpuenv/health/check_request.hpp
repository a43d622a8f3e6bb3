#pragma once

#include <unistd.h>

#include <functional>

#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv::health {

/// What a caller asks of the gate or of a check.
struct CheckRequest {
    Path config;  ///< Empty for the default.
    GateSettings overrides;
    bool across_nodes = false;
    bool reports_on_step = false;
    Strings gpus;                   ///< By CUDA's numbers or by UUID. Empty for all that CUDA shows.
    std::string nccl;               ///< The library to test. Empty for the one that the job would load.
    std::string python = "python";  ///< How the job starts its Python.
    int caller = getpid();          ///< A process whose use of a GPU does not make it busy.
    TextMap options;                ///< What `set` was given.
    Environment environment;
    std::function<void(const std::string&)> show_progress = [](const std::string&) {};

    /// Takes an option of the C API. Throws if there is no such option or value.
    void set(const std::string& option, const std::string& value);
    /// The command line that hands the request to a hidden subcommand of the installed gpuenv.
    [[nodiscard]] Strings worker_command(const char* worker) const;
};

}  // namespace gpuenv::health
