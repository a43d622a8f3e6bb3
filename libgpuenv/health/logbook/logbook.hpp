#pragma once

// What has happened to a node and its GPUs. The history holds what the checks compare with. The logbook holds what
// people ask about afterwards, so it also keeps a GPU that has left the node.

#include <array>
#include <functional>
#include <set>

#include "base/calendar.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "env/environment.hpp"
#include "health/protocol.hpp"
#include "health/xid.hpp"

namespace gpuenv::health {

/// A result that stands until its check runs again.
struct StandingResult {
    std::string check{};
    Status status = Status::skipped;
    std::string text{};             ///< As in a drain reason.
    std::set<std::string> scope{};  ///< The other GPUs, or the slices, that were involved.
};

/// A failure that the next check might not find again, and for which the gate could not drain the node.
struct StandingFault {
    std::string message{};
    UnixTime time = 0;
    std::string boot{};
    std::int64_t log_position = -1;  ///< The kernel log's last line at that time.
};

/// How one GPU is, or the node apart from its GPUs.
struct Condition {
    std::map<std::string, StandingResult> findings{};  ///< Warnings and failures.
    StandingResult unchecked{};          ///< A check that could not run. Its id is empty if there is none.
    std::vector<UnixTime> breakdowns{};  ///< When it last went from passing to failing, the oldest first.
    UnixTime lasting_fault = 0;          ///< Its last failure of a kind that no reset cures.
    UnixTime fatal_xid = 0;              ///< Its last Xid or SXid that was a failure,
    std::string fatal_xid_boot{};        ///< and the boot in which that came.
    std::map<std::string, StandingFault> undrained{};  ///< By check.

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
    Strings jobs{};                         ///< The last that it was given to. Only Slurm knows which still run.
};

/// A fault of one of a job's GPUs.
struct JobFault {
    std::string job{};
    UnixTime time = 0;
    std::string text{};  ///< As in a drain reason.
    bool kept_job_off = false;
};

/// The last time that a GPU or a slice passed its kernels in an epilog or a health check.
struct Pass {
    std::int64_t last_spoiled = 0;  ///< The logbook's `sequence` when a job last got the GPU, or a check did not pass.
    std::string by{};               ///< "the epilog of job 7". Empty if there is no pass since then.
    UnixTime time = 0;
    Moment moment{};
    Level level = Level::passive;
    Strings left_out{};  ///< The level's checks that were turned off.
    std::int64_t log_position = -1;
    std::map<std::string, double> counters{};
};

/// One prolog sees only its job's GPUs, so the metrics need these of the others.
struct LastStatuses {
    UnixTime time = 0;
    TextMap by_check{};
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
    std::int64_t sequence = 0;  ///< Counts the updates.
    UnixTime checked = 0;
    std::string driver{};
    Condition node{};
    std::map<std::string, BoardLog> gpus{};  ///< By UUID.
    std::vector<Drain> drains{};             ///< The oldest first.
    std::string gate_action{};               ///< Why the gate did not drain the node for the last failure.
    std::string log_boot{};                  ///< The boot of the last kernel line that was kept,
    std::int64_t log_position = -1;          ///< and its place in the log.
    bool is_drained = false;                 ///< By the gate, when it last knew.
    /// By PCI address, since an Xid names only that, and MIG slices share it. The SXids' is under `whole_node`.
    std::map<std::string, LogPlace> judged_to{};
    std::map<std::string, LastStatuses> statuses{};  ///< With the keys of the history.
    std::map<std::string, Pass> passes{};            ///< By UUID.
    std::vector<JobFault> job_faults{};              ///< The oldest first.
    Moment fabric_awaited{};                         ///< As in the last run's results.
    /// It replaces one that was lost. So a GPU that is not in `judged_to` is not new, and all of its Xids count.
    bool follows_a_loss = false;
    bool is_partial = false;  ///< A spare that began while the real logbook could not be read.

    /// The node's, and that of each GPU that has not left it.
    [[nodiscard]] std::map<std::string, const Condition*> conditions() const;
    /// How often the owner has broken down or has drained the node, within `offence_memory`.
    [[nodiscard]] int recent_faults(const std::string& owner, UnixTime now) const;
    /// `problem` while any failure stands, and `unchecked` while some check cannot run.
    [[nodiscard]] Exit verdict() const;
    /// The UUIDs, by PCI address. A GPU comes before the one that replaced it.
    [[nodiscard]] Strings in_slot_order() const;
};

/// The result `state`, which a report has only if there is trouble with `gate.state_dir`.
inline Result state_result(std::string message) {
    return {.check = "state", .status = Status::warned, .message = std::move(message)};
}

// A later format takes new file names, as the history's does.
inline constexpr const char* logbook_file = "logbook-v1.json";
/// The logbook at its last fault, drain or resume. It ends in blanks, so it has room for the latest on a full disk.
inline constexpr const char* logbook_copy = "logbook-v1.synced.json";
/// Every update makes it, even on a full disk. So a directory without it is new, or an admin has emptied it.
inline constexpr const char* logbook_lock = "logbook.lock";

/// A text is nothing if its file is missing.
struct LogbookTexts {
    Value file{};
    Value copy{};
    Value spare{};

    bool operator==(const LogbookTexts&) const = default;
};

struct StoredLogbook {
    Logbook logbook{};      ///< The latest of those that are whole.
    bool is_found = false;  ///< In `state_dir`.
    bool is_file_damaged = false;
    bool is_copy_damaged = false;
    bool is_from_spare = false;  ///< Wholly or in part.
    LogbookTexts texts{};

    [[nodiscard]] bool is_lost() const { return !is_found && (is_file_damaged || is_copy_damaged); }
};

std::string logbook_text(const Logbook& logbook);
std::optional<Logbook> decode_spare(const Value& text);
/// Decoding costs far more than reading, so these take the `earlier` result if the texts are still the same.
StoredLogbook decode_logbook(const LogbookTexts& texts, const StoredLogbook& earlier = {});
Logbook load_logbook(const Path& state_dir, const StoredLogbook& earlier = {});

/// Gives a new logbook the statuses and the places in the kernel log that the history still has.
void take_over_from(const History& history, Logbook& logbook);

struct LogbookUpdate {
    Logbook logbook{};  ///< With the change, whatever became of it.
    bool is_stored = false;
    Strings troubles{};
    StoredLogbook written{};  ///< Empty if there was trouble.

    /// A later run will not know what this one found, so the node can no longer be called healthy.
    void note_not_stored(const std::string& why);
};

/// Reads, changes and writes the logbook while other gates wait. A damaged file is set aside. `change` returns whether
/// it has added something that cannot be found out again, which then goes into the copy too.
LogbookUpdate update_logbook(const Path& state_dir, const std::function<bool(Logbook&)>& change,
                             const StoredLogbook& earlier = {});

}  // namespace gpuenv::health
