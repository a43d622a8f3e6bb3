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
    std::string name;                                  ///< The model, whose other GPUs are compared with this one.
    std::int64_t seen = 0;                             ///< Unix time. The oldest entry makes room for a new one.
    std::map<std::string, std::vector<double>> usual;  ///< The latest healthy measurements of each kind, oldest first.
    std::map<std::string, double> best;                ///< The highest that each kind's median has been.
    std::map<std::string, CounterReading> counters;
    std::string nccl_software;            ///< With which the `nccl` check last passed,
    std::set<std::string> nccl_partners;  ///< and the UUIDs of all GPUs that it has passed with.
    std::string nccl_alone;               ///< The boot and the software in which it passed on this GPU alone.
    std::map<std::string, std::string> broken_down;  ///< The checks that did so on the node, each with the boot.

    // The format has these too. The logbook takes them over, and then they are cleared.
    std::string boot;
    std::int64_t log_position = -1;
    ExcusedXids excused;
    TextMap statuses;

    void remember(const std::string& kind, double sample);
    /// The best median so far, once there are `needed` measurements. So a slow decline cannot take it along.
    [[nodiscard]] std::optional<double> typical(const std::string& kind, std::size_t needed) const;
};

/// By UUID. The node's own checks are under "node", and a port is under "port NAME".
using History = std::map<std::string, GpuHistory>;

inline constexpr std::string_view port_key_prefix = "port ";
inline constexpr std::size_t samples_for_a_speed = 3;

/// Where the history keeps a result's subject. Empty for a GPU that was not found.
std::string history_key(const Subject& subject, const Report& report);
/// Empty if there is none.
const GpuHistory& history_of(const History& history, const std::string& key);

// A later format takes a new file name, so that going back to an older gpuenv loses nothing.
inline constexpr const char* history_file = "history-v1.json";

/// Nothing if it is damaged.
std::optional<History> decode_history(std::string_view text);
/// Empty if the file is missing or damaged.
History load_history(const Path& state_dir);

/// Reads, changes and writes the history while other prologs wait. A damaged file is set aside. Throws if it cannot be
/// written, or if they keep it for more than `timeout`.
void update_history(const Path& state_dir, Seconds timeout, const std::function<void(History&)>& change);

double median(std::vector<double> samples);

}  // namespace gpuenv::health
