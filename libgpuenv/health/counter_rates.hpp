#pragma once

#include "health/history.hpp"

namespace gpuenv::health {

// A healthy link or memory collects errors too, so a counter is judged by how fast it rises. It can only warn.

/// `result` with a warning if one of its counters rises too fast, or else nothing. `past` is that of its subject.
std::optional<Result> judge_counters(const Result& result, const GpuHistory& past, const Moment& now);

void remember_counters(const Report& report, const Moment& now, History& history);

}  // namespace gpuenv::health
