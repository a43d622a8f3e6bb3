#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// A point in time that setting the clock does not move.
struct Moment {
    std::string boot;
    double since_boot = 0;  ///< In seconds.

    static Moment now();
};

struct CounterReading {
    double value = 0;
    Moment time;
};

/// The part of the kernel log in which a check that broke down may have raised an Xid.
struct ExcusedXids {
    std::string boot;
    std::int64_t after_position = 0;
    double until = 0;  ///< In seconds since the boot.
};

/// What is remembered of one GPU, one port or the node.
struct GpuHistory {
    std::string name;
    std::int64_t seen = 0;                             ///< Unix time.
    std::map<std::string, std::vector<double>> usual;  ///< The latest healthy measurements of each kind, oldest first.
    std::string boot;                                  ///< The boot in which the kernel log was last read for it,
    std::int64_t log_position = -1;                    ///< and the last line then.
    std::map<std::string, std::string> statuses;       ///< The latest of each check, for the metrics.

    std::map<std::string, double> best;  ///< The highest that each kind's median has been.
    std::map<std::string, CounterReading> counters;
    std::string nccl_software;            ///< With which the `nccl` check last passed,
    std::set<std::string> nccl_partners;  ///< and the UUIDs of all GPUs that it has passed with.
    std::string nccl_alone;               ///< The boot and the software in which it passed on this GPU alone.
    std::map<std::string, std::string> broken_down;  ///< The checks that did so on the node, each with the boot.
    ExcusedXids excused;

    void remember(const std::string& kind, double sample);
    /// The best median so far, once there are `needed` measurements. So a slow decline cannot take it along.
    [[nodiscard]] std::optional<double> typical(const std::string& kind, std::size_t needed) const;
};

/// By UUID. The node's own checks are under "node", and a port is under "port NAME". The place in the kernel log is
/// under the PCI address, since an Xid names only that, and MIG slices share it.
using History = std::map<std::string, GpuHistory>;

inline constexpr std::string_view port_key_prefix = "port ";
inline constexpr std::size_t samples_for_a_speed = 3;

/// Where the history keeps a result's subject. Empty for a GPU that was not found.
std::string history_key(const Subject& subject, const Report& report);
/// Empty if there is none.
const GpuHistory& history_of(const History& history, const std::string& key);

std::string read_history_file(const Path& state_dir);
/// Empty if the file is missing or damaged.
History decode_history(std::string_view text);
inline History load_history(const Path& state_dir) {
    return decode_history(read_history_file(state_dir));
}

/// Reads, changes and writes the history while other prologs wait. Throws if it cannot be written, or if they keep it
/// for more than `timeout`.
void update_history(const Path& state_dir, Seconds timeout, const std::function<void(History&)>& change);

double median(std::vector<double> samples);

}  // namespace gpuenv::health
