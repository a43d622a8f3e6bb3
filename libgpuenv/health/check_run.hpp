#pragma once

#include "health/plan.hpp"
#include "health/state_directory.hpp"
#include "health/xid.hpp"

namespace gpuenv::health {

/// What one run of the checks found.
struct CheckResults {
    Report report;
    Moment time = Moment::now();
    std::optional<KernelLog> log{};
    std::optional<Strings> uuids{};                ///< Of all the node's GPUs and slices, if they could all be seen.
    std::vector<Gpu> boards{};                     ///< The whole GPUs that answered, checked or not.
    std::map<std::string, ExcusedXids> excused{};  ///< By PCI address.
    bool is_cut_short = false;
    /// A job interrupted the checks, or someone ran them by hand. So one that could not run is no problem of the node.
    bool may_have_gaps = false;
    bool has_judged_sxids = false;
    Seconds fabric_age{};
    Moment fabric_awaited{};            ///< When the fabric was first found to be starting, if it still is.
    std::int64_t logbook_sequence = 0;  ///< When the run began.
    std::set<std::pair<std::string, std::string>> cured{};  ///< The owner and the check of faults that stand no longer.

    /// The UUID of the whole GPU, also for a slice.
    [[nodiscard]] std::string board_of(const Gpu& gpu) const;
    [[nodiscard]] std::int64_t log_end() const { return log ? log->last_position : -1; }
};

/// Every check of the plan gets a result, for each of its subjects. This writes nothing.
CheckResults run_checks(const Plan& plan, const StateDirectory& state);

/// How long `save_measurements` waits for another gate to finish writing.
inline constexpr Seconds history_timeout{8};

/// Adds the results to the history. Throws if it cannot be written.
void save_measurements(const CheckResults& results, const StateDirectory& state, bool is_logbook_stored);

/// Both, and the logbook, for a caller that only reports. It need not be allowed to write them.
Report run_planned_checks(const Plan& plan, Strings& notices);

}  // namespace gpuenv::health
