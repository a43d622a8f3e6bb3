#pragma once

#include "health/check_run.hpp"

// Which jobs a run's results concern. Nothing here reads or writes anything.

namespace gpuenv::gate {

/// For a health check: each of the `running` jobs that has a GPU that failed, and has not been told yet.
std::vector<health::JobFault> faults_of_running_jobs(const health::CheckResults& results, const Strings& running,
                                                     const health::Logbook& logbook);

/// For a prolog: a result which shows that something holds memory on one of the job's GPUs. Null if nothing does.
const health::Result* find_held_memory(const health::Report& report);

}  // namespace gpuenv::gate
