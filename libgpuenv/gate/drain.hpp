#pragma once

#include <functional>

#include "gate/decision.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

/// Starts each drain reason and job comment that the gate writes.
inline constexpr std::string_view reason_prefix = "gpuenv: ";

inline std::string drain_reason(const std::string& fault) {
    return std::string(reason_prefix) + excerpt(fault, 240);
}

/// What the gate asks of slurmctld, and tells it, once a check has failed. A healthy node never gets here.
class Drainer {
public:
    /// `max_drained` gives the limit for a partition, or with no name, for the cluster.
    Drainer(const SlurmSite& slurm, std::string node, std::function<double(const std::string&)> max_drained)
        : slurm_(slurm), node_(std::move(node)), max_drained_(std::move(max_drained)) {}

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
    std::function<double(const std::string&)> max_drained_;
};

/// Reaches srun and salloc at once, and a batch job's owner through its comment, after what `comment` already says.
void tell_job(const SlurmSite& slurm, const std::string& job, const std::string& comment, const std::string& message);

}  // namespace gpuenv::gate
