#pragma once

#include "health/check_run.hpp"

// `gate.reuse_s`: a prolog relies on the pass of an epilog or a health check. Nothing here reads or writes anything.

namespace gpuenv::health {

/// Whether the pass is recent enough, and covers every kernel of the plan.
bool could_stand_in(const Pass& pass, const Plan& plan, const Moment& now);

/// Whether nothing has happened to the GPU since. `results` has its passive checks, and the kernel log.
bool is_unchanged_since(const Pass& pass, const Gpu& gpu, const CheckResults& results);

/// "it passed in the epilog of job 7, at 2026-03-01T14:05:09Z, and no job has had it since"
std::string describe(const Pass& pass);

/// `by` names an epilog or a health check. It is empty for a run whose passes do not count.
void enter_passes(const CheckResults& results, const Plan& plan, const std::string& by, bool starts_job,
                  Logbook& logbook);

}  // namespace gpuenv::health
