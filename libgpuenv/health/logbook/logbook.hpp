#pragma once

// What has happened to a node and its GPUs. The history holds what the checks compare with. The logbook holds what
// people ask about afterwards, so it also keeps a GPU that has left the node.

#include <array>
#include <functional>
#include <set>

#include "base/calendar.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

/// A result that stands until its check runs again.
struct StandingResult {
    std::string check{};
    Status status = Status::skipped;
    std::string text{};             ///< As in a drain reason.
    std::set<std::string> scope{};  ///< The other GPUs, or the slices, that were involved.
};

/// How one GPU is, or the node apart from its GPUs.
struct Condition {
    std::map<std::string, StandingResult> findings{};  ///< Warnings and failures.
    StandingResult unchecked{};          ///< A check that could not run. Its id is empty if there is none.
    std::vector<UnixTime> breakdowns{};  ///< When it last went from passing to failing, the oldest first.
    UnixTime lasting_fault = 0;          ///< Its last failure of a kind that no reset cures.
    UnixTime fatal_xid = 0;              ///< Its last Xid or SXid that was a failure,
    std::string fatal_xid_boot{};        ///< and the boot in which that came.

    [[nodiscard]] bool has_failed() const;
};

/// The last measurement of each day on which there was one, the oldest first.
struct Trend {
    std::vector<int> days{};  ///< Since 1970.
    std::vector<double> values{};
};

struct TrendKind {
    const char* check;
    const char* measure;
    const char* title;
};

inline constexpr auto trend_kinds = std::to_array<TrendKind>({
    {"memory-bandwidth", "gb_per_s", "memory GB/s"},
    {"host-link", "gb_per_s", "host link GB/s"},
    {"sm-speed", "gflops", "GFLOPS"},
    {"ecc-rate", "corrected_errors", "corrected ECC"},
});

struct Nameplate {
    std::string number{};  ///< As in nvidia-smi.
    std::string name{};
    std::string bus{};
    std::string serial{};
    std::string part_number{};
    std::string vbios{};
};

/// One whole GPU. What is found on a MIG slice counts for its board.
struct BoardLog {
    Nameplate plate{};
    UnixTime first_seen = 0;
    UnixTime checked = 0;  ///< When it last got its level's checks, or 0.
    UnixTime left = 0;     ///< When it was found to be replaced or removed. 0 while it belongs to the node.
    Condition condition{};
    std::map<std::string, Trend> trends{};  ///< By check.
};

struct Drain {
    UnixTime time = 0;
    std::string reason{};            ///< Exactly as Slurm got it.
    std::set<std::string> checks{};  ///< All that failed,
    std::set<std::string> owners{};  ///< and whose failures they were.
    UnixTime resumed = 0;            ///< When the node was known to be back in service, or 0.
    UnixTime tried = 0;              ///< When `resume` or `auto_resume` last checked it in vain.
};

/// A result's owner is a GPU's UUID, or this.
inline constexpr const char* whole_node = "node";

/// A GPU or a node with this many faults within this time keeps coming back.
inline constexpr int repeat_offences = 3;
inline constexpr UnixTime offence_memory = 30 * one_day;

struct Logbook {
    UnixTime checked = 0;
    std::string driver{};
    Condition node{};
    std::map<std::string, BoardLog> gpus{};  ///< By UUID.
    std::vector<Drain> drains{};             ///< The oldest first.
    std::string gate_action{};               ///< Why the gate did not drain the node for the last failure.
    std::string log_boot{};                  ///< The boot of the last kernel line that was kept,
    std::int64_t log_position = -1;          ///< and its place in the log.

    /// The node's, and that of each GPU that has not left it.
    [[nodiscard]] std::map<std::string, const Condition*> conditions() const;
    /// How often the owner has broken down or has drained the node, within `offence_memory`.
    [[nodiscard]] int recent_faults(const std::string& owner, UnixTime now) const;
    /// `problem` while any failure stands, and `unchecked` while some check cannot run.
    [[nodiscard]] Exit verdict() const;
    /// The UUIDs, by PCI address. A GPU comes before the one that replaced it.
    [[nodiscard]] Strings in_slot_order() const;
};

/// If the file is missing or damaged, this is the logbook as it was at the last fault, or else an empty one.
Logbook load_logbook(const Path& state_dir);

/// Reads, changes and writes the logbook while other gates wait. Throws if it cannot.
/// `change` returns whether what it did must survive a power cut, which takes too long to ensure for every job.
void update_logbook(const Path& state_dir, const std::function<bool(Logbook&)>& change);

}  // namespace gpuenv::health
