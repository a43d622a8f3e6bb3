#pragma once

#include "explain/evidence.hpp"

namespace gpuenv::explain {

// Which of a log's signs the job outlived.

enum class Fate {
    fatal,     ///< It may have ended the job.
    outlived,  ///< The job went on, and ended in another way.
    old_run,   ///< The job started again after it.
    reaction,  ///< It is only what a job does once Slurm has begun to end it.
};

/// For each of the evidence's signs.
std::vector<Fate> fates_of(const Evidence& evidence);

/// Whether `early` is a plausible reason for `end`.
bool follows_from(const Sign& end, const Sign& early);

}  // namespace gpuenv::explain
