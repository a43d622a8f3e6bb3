// How a job ended, in Slurm's words also where Slurm has forgotten the job.
#pragma once

#include "explain/known_job.hpp"

namespace gpuenv::explain {

enum class StateSource { slurm, record, log };

struct JobOutcome {
    std::string state{};  ///< Empty if it is not known.
    StateSource source = StateSource::slurm;
    std::optional<int> exit_code{};
    std::optional<int> signal{};
    std::optional<std::int64_t> seconds{};
};

/// `log_end` is the end of the job's own output, or nothing if that was not read.
JobOutcome outcome_of(const KnownJob& job, const Value& log_end);

/// The last few thousand bytes of each. Nothing if none can be read.
Value ends_of(const Strings& files);

/// `state`, `state_from`, `exit_code`, `signal` and `seconds`, each null if it is not known.
Json outcome_json(const JobOutcome& outcome);

/// "4:05" or "2-03:04:05", as squeue has it.
std::string duration_text(std::int64_t seconds);

}  // namespace gpuenv::explain
