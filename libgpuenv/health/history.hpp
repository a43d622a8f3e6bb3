#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"

namespace gpuenv::health {

/// What is remembered of one GPU.
struct GpuHistory {
    std::string name;
    std::int64_t seen = 0;                             ///< Unix time.
    std::map<std::string, std::vector<double>> usual;  ///< The latest healthy measurements of each kind, oldest first.
    std::string boot;                                  ///< The boot in which the kernel log was last read for it,
    std::int64_t log_position = -1;                    ///< and the last line then.
    std::map<std::string, std::string> statuses;       ///< The latest of each check, for the metrics.

    void remember(const std::string& kind, double sample);
    /// The median, once there are `needed` measurements.
    [[nodiscard]] std::optional<double> typical(const std::string& kind, std::size_t needed) const;
};

/// By UUID. The node's own checks are under "node". The place in the kernel log is under the PCI address, since an Xid
/// names only that, and MIG slices share it.
using History = std::map<std::string, GpuHistory>;

/// Empty if the file is missing or damaged.
History load_history(const Path& state_dir);

/// Reads, changes and writes the history while other prologs wait. Throws if it cannot be written, or if they keep it
/// for more than `patience`.
void update_history(const Path& state_dir, Seconds patience, const std::function<void(History&)>& change);

double median(std::vector<double> samples);

}  // namespace gpuenv::health
