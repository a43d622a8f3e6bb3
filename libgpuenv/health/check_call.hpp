#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>

#include "base/json.hpp"
#include "config/config.hpp"
#include "env/environment.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// What a caller asks of the gate or of a check.
struct CheckRequest {
    Path config;  ///< Empty for the default.
    GateSettings overrides;
    bool across_nodes = false;
    bool reports_on_step = false;
    Strings gpus;                          ///< By CUDA's numbers or by UUID. Empty for all that CUDA shows.
    std::string nccl;                      ///< The library to test. Empty for the one that the job would load.
    std::string python = "python";         ///< How the job starts its Python.
    int caller = getpid();                 ///< A process whose use of a GPU does not make it busy.
    std::optional<Seconds> time_from_nhc;  ///< If the gate runs as one of NHC's checks, how long it may take.
    TextMap options;                       ///< What `set` was given.
    Environment environment;
    std::function<void(const std::string&)> show_progress = [](const std::string&) {};

    /// Takes an option of the C API. Throws if there is no such option or value.
    void set(const std::string& option, const std::string& value);
    /// The command line that hands the request to a hidden subcommand of the installed gpuenv.
    [[nodiscard]] Strings worker_command(const char* worker) const;
};

/// What the caller of a check gets.
struct CheckAnswer {
    Exit status = Exit::unchecked;
    TextMap reports{};               ///< By format. They are empty on a task whose leader reports for it.
    std::vector<TextMap> results{};  ///< The fields of each, by name.
    std::string short_text{};        ///< What `gpuenv check` prints by default.
};

/// `more` has further fields for the JSON report.
CheckAnswer answer_from(const Report& report, const Json& more = Json::object());

/// Has `gpuenv check-worker` do the check. So the library and the command check alike, and the caller's process gets no
/// thread, no port and no wait for a hung file. Throws the worker's error, and also if `is_cancelled` is set.
CheckAnswer ask_check_worker(const CheckRequest& request, const std::atomic<bool>& is_cancelled);

/// The worker's side. It writes one line for each line of `text`, because a large step's report has many megabytes.
void send_to_caller(const std::string& kind, std::string_view text);
void send_to_caller(const CheckAnswer& answer);

}  // namespace gpuenv::health
