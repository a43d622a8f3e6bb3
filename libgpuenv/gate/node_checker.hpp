#pragma once

#include "config/config_files.hpp"
#include "gate/gate.hpp"
#include "health/check_call.hpp"
#include "health/logbook/logbook_update.hpp"
#include "health/state_directory.hpp"
#include "slurm/gres.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::gate {

// A check of an idle node takes all of every GPU, and Slurm may start a job there meanwhile. Two lock files make the
// check give way: it holds "idle" while it runs, and a prolog holds "wanted" while it waits for that.

/// Held by a check that no job asked for.
class IdleCheckLock {
public:
    IdleCheckLock(const Path& state_dir, const std::string& node);

    /// False if another such check is running, or if there is nowhere to keep the locks.
    explicit operator bool() const { return held_; }
    [[nodiscard]] bool job_is_waiting() const;

private:
    Descriptor idle_;
    Descriptor wanted_;
    bool held_;
};

/// Returns once no check of the idle node is running, or after `timeout`.
void interrupt_idle_check(const Path& state_dir, const std::string& node, Seconds timeout);

/// What slurmctld says of this node.
struct NodeStatus {
    Strings partitions;
    int gpus = 0;
    std::string state;   ///< sinfo's "%T"
    std::string reason;  ///< "none" if there is none.
    UnixTime asked = 0;
};

/// What the gate and `gpuenv resume` both do as root: plan the checks from the site's files, run them, and write down
/// what they found. It never changes a node's state.
class NodeChecker {
public:
    /// Reads slurm.conf and gres.conf.
    NodeChecker(const health::CheckRequest& request, const WorkerMessages& messages, Strings& notices);

    /// Nothing if Slurm does not say.
    [[nodiscard]] std::optional<NodeStatus> ask_status() const;

    // These come first, in this order.
    void read_config();
    /// With no status, the settings are those of the job's partition. If they are broken, the mode is `observe`.
    void choose_settings(const std::optional<NodeStatus>& status);
    void open_state();

    [[nodiscard]] health::Plan plan() const;
    /// The deep level, with each check that any of the node's partitions runs, since that one may have drained it.
    [[nodiscard]] health::Plan plan_for_resuming() const;
    // These two narrow the plan to what may run now.
    health::CheckResults check_job_gpus(health::Plan& plan, const std::vector<health::Gpu>& gpus) const;
    health::CheckResults check_whole_node(health::Plan& plan) const;
    /// For a plan that has been narrowed.
    [[nodiscard]] health::CheckResults run(const health::Plan& plan) const;

    /// Writes to syslog, the logbook, the history, `gate.report_dir` and the metrics. One that fails becomes a notice.
    /// Returns the logbook with this run in it.
    health::Logbook write_down(const health::CheckResults& results, const health::Plan& plan,
                               const health::GateAction& action);

    const SlurmSite slurm;
    const NodeGres gres;
    const std::string node;  ///< Empty if the gate is run by hand.
    const std::string job;
    Config config;
    GateSettings settings;
    health::StateDirectory state;

private:
    [[nodiscard]] health::Plan plan_with(const GateSettings& wanted) const;
    [[nodiscard]] Strings never_run() const;

    const health::CheckRequest& request_;
    const WorkerMessages& messages_;
    Strings& notices_;
    std::optional<ConfigReading> reading_;
    std::optional<NodeStatus> status_;
    Strings partitions_;
};

}  // namespace gpuenv::gate
