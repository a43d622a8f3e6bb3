#include "gate/gate.hpp"

#include <set>
#include <thread>

#include "base/system_log.hpp"
#include "config/config_files.hpp"
#include "gate/allocation.hpp"
#include "gate/drain.hpp"
#include "gate/idle_check_lock.hpp"
#include "gate/node_settings.hpp"
#include "gate/node_state.hpp"
#include "gate/time_limit.hpp"
#include "health/check_run.hpp"
#include "health/metrics.hpp"

namespace gpuenv::gate {

using namespace health;

namespace {

// Slurm kills a health check after 60 s, and a hang in NCCL takes two timeouts.
constexpr Seconds longest_health_check_timeout{20};
constexpr Seconds file_patience{4};

std::string explain(const Decision& decision, const std::optional<DrainCount>& count) {
    switch (decision.action) {
        case Action::drain:
            return "the node is drained";
        case Action::keep_reason:
            return "the node is out of service already, and keeps its reason";
        case Action::observe:
            return "the node is not drained, because gate.mode is observe";
        case Action::wait_for_fabric:
            return "the node is not drained, because it has just booted";
        case Action::no_count:
            return "the node is not drained, because slurmctld did not answer, and all nodes could have this fault";
        case Action::over_limit:
            break;
    }
    const std::string& partition = count->full_group()->partition;
    return "the node is not drained, because gate.max_drained is reached" +
           (partition.empty() ? "" : " in partition " + partition);
}

class Gate {
public:
    Gate(const CheckRequest& request, const GateNews& news, GateOutcome& outcome)
        : request_(request),
          news_(news),
          outcome_(outcome),
          slurm_(request.environment),
          gres_(own_gres(slurm_, request.environment)),
          node_(variable("SLURMD_NODENAME")),
          job_(variable("SLURM_JOB_ID")) {}

    void run() {
        if (gres_.vendor == NodeGres::Vendor::other) return;
        news_.stage("reading the config", config_timeout + file_patience);
        config_ = load_config(request_.config);
        news_.stage("checking the GPUs", longest_setting * 4);
        const std::vector<Gpu> gpus = allocated_gpus(request_.environment);
        const std::vector<Strings> about_node = gpus.empty() ? ask_about_node() : std::vector<Strings>();
        if (!about_node.empty() && count_gpus(about_node.front()[1]) == 0) return;

        Plan plan = make_plan(about_node);
        const StateDirectory state = open_state_directory(plan.state_dir, outcome_.notices);
        const CheckResults results =
            gpus.empty() ? check_whole_node(plan, state, about_node) : check_job_gpus(plan, state, gpus);
        outcome_.report = results.report;
        news_.outcome(outcome_);

        // Draining comes first, because each thing after it can hang.
        news_.stage("asking slurmctld", longest_setting);
        const bool is_settled = outcome_.report.verdict() != Exit::problem || act_on_failures(results.time);
        news_.stage("writing to syslog", file_patience);
        log_report();
        news_.stage("writing the history in " + state.path.native(), history_patience + file_patience);
        save_results(results, state, is_settled ? XidsUsed::all : XidsUsed::all_but_failures);
        if (!settings_.prometheus_file || !state.answers) return;
        news_.stage("writing " + *settings_.prometheus_file, file_patience);
        write_metrics(state.path, *settings_.prometheus_file);
    }

private:
    [[nodiscard]] std::string variable(const char* name) const { return text_of(request_.environment, name); }

    /// A row with a partition, the GRES and the state, for each of its partitions. Empty if Slurm does not say.
    [[nodiscard]] std::vector<Strings> ask_about_node() const {
        return node_.empty() ? std::vector<Strings>() : slurm_.nodes({"%R", "%G", "%T"}, node_);
    }

    Plan make_plan(const std::vector<Strings>& about_node) {
        Strings partitions;
        for (const Strings& row : about_node) partitions.push_back(row[0]);
        if (partitions.empty()) partitions.push_back(variable("SLURM_JOB_PARTITION"));
        settings_ = settings_for_partitions(config_, partitions, request_.overrides);
        const bool may_be_in_any_partition = job_.empty() && !node_.empty() && about_node.empty();
        const auto observes = [](const PartitionRule& rule) { return rule.gate.mode == GateMode::observe; };
        if (may_be_in_any_partition && has_any(config_.partitions, observes)) settings_.mode = GateMode::observe;

        may_be_enforced_ =
            some_partition_enforces(config_, about_node.empty() ? std::nullopt : std::optional(partitions));

        const char* timeout_key =
            variable("SLURM_SCRIPT_CONTEXT").starts_with("epilog") ? "epilogtimeout" : "prologtimeout";
        limit_ = time_limit(settings_, job_.empty() ? std::nullopt : slurms_time_limit(slurm_, timeout_key));
        news_.limit(limit_.total);

        Plan plan = plan_from(settings_, probe_environment(config_, partitions));
        plan.request.numbering = gres_.numbering;
        plan.request.isolates_nccl = true;
        plan.setup.show_progress = request_.show_progress;
        plan.setup.deadline = start_ + std::chrono::ceil<std::chrono::milliseconds>(limit_.for_checks);
        return plan;
    }

    CheckResults check_job_gpus(Plan& plan, const StateDirectory& state, const std::vector<Gpu>& gpus) {
        plan.request.scope = ProbeRequest::Scope::listed;
        plan.request.gpus = gpus;
        plan.request.gpus_expected = true;
        if (plan.level > Level::passive && may_share_gpus(slurm_, job_))
            plan.keep_passive("other jobs may share the GPU");
        if (state.answers) interrupt_idle_check(state.path, node_, plan.setup.timeout);
        return run_checks(plan, state);
    }

    CheckResults check_whole_node(Plan& plan, const StateDirectory& state, const std::vector<Strings>& about_node) {
        const auto& devices = gres_.numbering.devices;
        const auto is_foreign = [](const GresDevice& device) { return device.kind == GresDevice::Kind::other_vendor; };
        plan.request.scope = ProbeRequest::Scope::node;
        // A bare count in slurm.conf may be of any vendor's GPUs.
        plan.request.gpus_expected = !about_node.empty() && gres_.vendor == NodeGres::Vendor::nvidia;
        if (!about_node.empty())
            plan.request.at_least =
                std::max(0, count_gpus(about_node.front()[1]) -
                                static_cast<int>(std::count_if(devices.begin(), devices.end(), is_foreign)));
        if (!node_.empty()) plan.setup.timeout = std::min(plan.setup.timeout, longest_health_check_timeout);

        // Asked again with the lock held: a job that starts from now on waits for the lock.
        std::optional<IdleCheckLock> lock;
        if (state.answers) lock.emplace(state.path, node_);
        const std::vector<Strings> now = ask_about_node();
        const bool is_empty = node_.empty() || (!now.empty() && is_empty_state(now.front()[2]));
        if (is_empty && lock && *lock) {
            plan.setup.should_stop = [&] { return lock->job_is_waiting(); };
        } else {
            const char* reason = is_empty ? "the lock in gate.state_dir is not to be had" : "the node is not idle";
            plan.keep_passive(reason);
            plan.skip("processes", reason);
        }
        return run_checks(plan, state);
    }

    /// Returns whether the failures have had all the effect that the admin wants them to have.
    bool act_on_failures(const Moment& time) {
        const std::vector<Result> failures = outcome_.report.with_status(Status::failed);
        Situation situation{settings_.mode.value_or(GateMode::enforce), job_.empty(), Seconds(time.since_boot)};
        if (node_.empty()) situation.count = DrainCount();  // Run by hand, it has only its exit status to give.
        Decision decision = decide(failures, situation);
        if (!node_.empty() && decision.depends_on_count()) decision = decide_with_slurm(failures, situation);

        const std::string fault = outcome_.report.describe(decision.failure);
        outcome_.drain = decision.keeps_job_off();
        if (!node_.empty() || !outcome_.drain)
            outcome_.notices.push_back(fmt::format("{}: {}", explain(decision, situation.count), fault));
        news_.outcome(outcome_);
        if (!job_.empty() && !node_.empty() && situation.count) {
            const char* consequence = outcome_.drain ? "The node is drained. This job did not cause the fault"
                                                     : "The job still runs on this node, so check its results";
            tell_job(slurm_, job_, variable("SLURM_JOB_COMMENT"),
                     fmt::format("{}: {}. {}.", node_, fault, consequence));
        }
        if (decision.action == Action::observe) return !may_be_enforced_;
        return outcome_.drain && (situation.count || !job_.empty());  // Slurm ignores a health check's exit status.
    }

    /// Counts, decides and drains. `situation` gets the count that the decision rests on.
    Decision decide_with_slurm(const std::vector<Result>& failures, Situation& situation) {
        const Drainer drainer(slurm_, node_, [&](const std::string& partition) {
            return (partition.empty() ? settings_ : settings_for(config_, partition, {}))
                .max_drained.value_or(default_max_drained);
        });
        const Seconds longest_wait = (limit_.total - limit_.for_checks) / (job_.empty() ? 6 : 3);
        std::this_thread::sleep_for(
            turn_to_ask(nodes_checked_together(slurm_, request_.environment), node_, longest_wait));
        situation.count = drainer.count();
        Decision decision = decide(failures, situation);
        if (decision.action != Action::drain) return decision;
        const auto after = drainer.drain_and_count(outcome_.report.describe(decision.failure));
        // A drain that is in no count, as one by the exit status alone would be, is under no limit.
        situation.count = after && after->is_out_of_service ? after : std::nullopt;
        // With a reason of ours, the node is out only by this drain. Any other is an admin's, who came between.
        if (situation.count && contains(after->groups.front().drained_by_gate, node_))
            situation.count->is_out_of_service = false;
        const Decision confirmed = decide(failures, situation);
        const bool stays_drained = !confirmed.keeps_job_off() && !drainer.undo_drain() && situation.count;
        return stays_drained ? decision : confirmed;
    }

    void log_report() {
        const Report& report = outcome_.report;
        const auto log = [&](int priority, const std::string& message) {
            log_line(priority, job_.empty() ? message : fmt::format("job {}: {}", job_, message));
        };
        std::set<std::string> causes;  // One cause often stops many checks.
        for (const Result& result : report.results) {
            if (result.status >= Status::warned) {
                log(result.status == Status::failed ? LOG_ERR : LOG_WARNING,
                    fmt::format("{}: {}; next: {}", status_name(result.status), report.describe(result),
                                next_step(result)));
            } else if (result.could_not_run() && causes.insert(result.message).second) {
                log(LOG_WARNING, "could not run: " + report.describe(result));
            }
        }
        log(LOG_INFO, report.summary());
    }

    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    const CheckRequest& request_;
    const GateNews& news_;
    GateOutcome& outcome_;
    SlurmSite slurm_;
    NodeGres gres_;
    std::string node_;
    std::string job_;
    Config config_;
    GateSettings settings_;
    bool may_be_enforced_ = true;  ///< For another job on this node, if not for this run.
    TimeLimit limit_{};
};

}  // namespace

void check_and_act(const CheckRequest& request, const GateNews& news) {
    GateOutcome outcome;
    try {
        news.stage("reading slurm.conf and gres.conf", 2 * file_patience);
        Gate(request, news, outcome).run();
    } catch (const std::exception& error) {
        outcome.notices.push_back(outcome.report.results.empty()
                                      ? fmt::format("the gate could not check the GPUs: {}", error.what())
                                      : error.what());
    }
    news.outcome(outcome);
}

}  // namespace gpuenv::gate
