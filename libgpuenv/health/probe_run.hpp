#pragma once

#include <functional>

#include "base/subprocess.hpp"
#include "base/time.hpp"
#include "env/environment.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// How to start the probe, whatever it is asked.
struct ProbeSetup {
    Environment environment;
    Seconds timeout;  ///< The longest that any one check may go without progress.
    std::function<void(const std::string&)> show_progress{};
    std::function<bool()> should_stop{};
    /// The probe is stopped then, whatever its progress. That is no hang.
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
    /// Gets the id while the probe that made it waits for the other ranks.
    std::function<void(const NcclId&)> pass_on_id{};
    Stopwatch since_first_check{};
};

struct ProbeRun {
    enum class End { finished, hung, crashed, stopped };

    End end = End::finished;
    std::string cause;  ///< Unless it finished.
    Report report;
    /// The check and the subject of the work that was most overdue at the end, if any was under way.
    std::optional<Result> unfinished{};
    Phase phase =
        Phase::loading_library;  ///< How far that work had come. With no event at all, the probe itself was loading.
    std::optional<Result> last_trial{};  ///< The last check on trial that began, and its subject.
    std::optional<Strings> uuids{};      ///< Of all the node's GPUs and slices, if the probe could see them all.
    std::vector<Gpu> boards{};           ///< The whole GPUs that answered, by NVML's numbers.
    std::string log{};                   ///< The start of what the libraries printed.
};

/// Returns within the timeout of the last sign of progress, even if the probe cannot be killed.
ProbeRun run_probe(const ProbeRequest& request, const ProbeSetup& setup);

}  // namespace gpuenv::health
