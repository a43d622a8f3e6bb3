#pragma once

// What is remembered when a check that is on trial crashes or hangs.

#include "health/xid.hpp"

namespace gpuenv::health {

Strings checks_broken_down(const History& history, const std::string& boot);
void remember_breakdowns(const Report& report, const std::string& boot, History& history);

/// By PCI address, for each GPU on which one broke down. After a hang, that may be any. `before` is the
/// log's last line before the probe started.
std::map<std::string, ExcusedXids> excuse_xids(const Report& report, bool has_hung, const KernelLog& log,
                                               std::int64_t before);

}  // namespace gpuenv::health
