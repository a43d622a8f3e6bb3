#pragma once

#include <functional>
#include <string_view>

#include "gate/decision.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// What sinfo's "%T" says of a node. It ends in a mark for some flags, as in "idle~".

/// No job is running or ending there.
bool is_empty_state(std::string_view state);

/// Slurm is to reboot it, or is switching it on or off. Resuming it would cancel that.
bool is_in_transition(std::string_view state);

/// Slurm's power saving has switched it off.
inline bool is_powered_down(std::string_view state) {
    return state.ends_with('~');
}

/// Someone has taken it out of service. `reason` is sinfo's "%E".
bool is_out_of_service(std::string_view state, std::string_view reason);

/// Starts each drain reason and job comment that the gate writes.
inline constexpr std::string_view reason_prefix = "gpuenv: ";

inline std::string drain_reason(const std::string& fault) {
    return std::string(reason_prefix) + excerpt(fault, 240);
}

/// What the gate asks of slurmctld, and tells it, once a check has failed. A healthy node never gets here.
class Drainer {
public:
    /// `max_drained` gives the limit for a partition, or with no name, for the cluster.
    /// NHC ends its own drain once its checks pass, so as one of those checks, the gate treats that drain as none.
    Drainer(const SlurmSite& slurm, std::string node, bool runs_in_nhc,
            std::function<double(const std::string&)> max_drained)
        : slurm_(slurm), node_(std::move(node)), runs_in_nhc_(runs_in_nhc), max_drained_(std::move(max_drained)) {}

    /// Nothing if slurmctld does not answer.
    [[nodiscard]] std::optional<DrainCount> count() const;
    /// Nodes that count at the same moment all see room, so this then counts again. A slow slurmctld may yet carry out
    /// a request that timed out, so only that count tells what became of it.
    [[nodiscard]] std::optional<DrainCount> drain_and_count(const std::string& reason) const;
    /// False if slurmctld did not answer.
    [[nodiscard]] bool undo_drain() const;

private:
    const SlurmSite& slurm_;
    std::string node_;
    bool runs_in_nhc_;
    std::function<double(const std::string&)> max_drained_;
};

}  // namespace gpuenv::gate
