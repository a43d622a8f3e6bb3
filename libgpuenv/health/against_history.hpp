#pragma once

#include "health/history.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

// Compares a measurement with its own history and with the node's other GPUs. No table of models is involved.

/// `result` as it would stand if its measurement is too low, or nothing if it is fine or cannot be judged.
std::optional<Result> compare_with_baseline(const Result& result, const Report& report, const History& history);

/// A warning for each port that was once active, and has no `port-state` in the report.
std::vector<Result> missing_ports(const Report& report, const History& history);

/// Adds the measurements of the checks that passed. A slow one is left out, so that it never becomes the norm.
void remember_measurements(const Report& report, History& history);

/// Forgets each GPU whose slot now holds another, and every measurement of a path that leads through that slot.
/// `boards` are the GPUs that the node has now. Returns those of them that are new in this way.
std::vector<Gpu> forget_replaced_gpus(const std::vector<Gpu>& boards, History& history);

// A healthy link or memory collects errors too, so a counter is judged by how fast it rises. It can only warn.

/// `result` with a warning if one of its counters rises too fast, or else nothing. `past` is that of its subject.
std::optional<Result> judge_counters(const Result& result, const GpuHistory& past, const Moment& now);

void remember_counters(const Report& report, const Moment& now, History& history);

// An error from NCCL mostly means that it is incompatible with the driver or the card. It is the node's fault only
// where the same library, driver and settings have worked before.

/// Whether the software of this `nccl` result has passed on all of the report's GPUs together.
bool nccl_has_passed_before(const Result& result, const Report& report, const History& history);

/// For `ProbeRequest`.
std::map<std::string, std::string> nccl_passed_alone(const History& history, const std::string& boot);

void remember_nccl(const Report& report, const std::string& boot, History& history);

}  // namespace gpuenv::health
