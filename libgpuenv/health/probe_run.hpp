#pragma once

#include <functional>

#include "base/subprocess.hpp"
#include "env/environment.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// How to start the probe, whatever it is asked.
struct ProbeSetup {
    Environment environment;
    Seconds timeout;  ///< The longest that any one check may go without progress.
    std::function<void(const std::string&)> show_progress{};
    std::function<bool()> should_stop{};
};

struct ProbeRun {
    enum class End { finished, hung, crashed, stopped };

    End end = End::finished;
    std::string cause;  ///< Unless it finished.
    Report report;
    /// The check and GPU of each piece of work that was under way at the end, the longest silent first.
    std::vector<Result> unfinished;
    bool had_progress = false;  ///< Whether the first of those had got past its start.
};

/// Returns within the timeout of the last sign of progress, even if the probe cannot be killed.
ProbeRun run_probe(const ProbeRequest& request, const ProbeSetup& setup);

}  // namespace gpuenv::health
