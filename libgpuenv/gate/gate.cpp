#include "gate/gate.hpp"

#include <thread>

#include "gate/allocation.hpp"
#include "gate/drain.hpp"
#include "gate/node_settings.hpp"
#include "gate/resume.hpp"

namespace gpuenv::gate {

using namespace health;

namespace {

std::string explain(const Decision& decision, const std::optional<DrainCount>& count, bool is_broken) {
    switch (decision.action) {
        case Action::drain:
            return "the node is drained";
        case Action::keep_reason:
            return "the node is out of service already, and keeps its reason";
        case Action::observe:
            return is_broken ? "the node is not drained, because a setting of the gate is broken"
                             : "the node is not drained, because gate.mode is observe";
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
    Gate(const CheckRequest& request, const WorkerMessages& messages, GateOutcome& outcome)
        : request_(request), messages_(messages), outcome_(outcome), checker_(request, messages, outcome.notices) {}

    void run() {
        if (checker_.gres.vendor == NodeGres::Vendor::other) return;
        checker_.read_config();
        messages_.stage("checking the GPUs", longest_setting * 4);
        const std::vector<Gpu> gpus = allocated_gpus(request_.environment);
        const auto status = gpus.empty() ? checker_.ask_status() : std::nullopt;
        if (status && status->gpus == 0) return;

        Plan plan = make_plan(status);
        checker_.open_state();
        const CheckResults results =
            gpus.empty() ? checker_.check_whole_node(plan) : checker_.check_job_gpus(plan, gpus);
        outcome_.report = results.report;
        messages_.outcome(outcome_);

        // Draining comes first, because each thing after it can hang.
        messages_.stage("asking slurmctld", longest_setting);
        if (status) note_status(*status);
        const bool is_settled = outcome_.report.verdict() != Exit::problem || act_on_failures(results.time);
        checker_.write_down(results, plan, is_settled ? XidsUsed::all : XidsUsed::all_but_failures, action_);

        if (!status || !checker_.settings.auto_resume.value_or(false) || checker_.settings.mode == GateMode::observe ||
            outcome_.report.verdict() != Exit::fine)
            return;
        messages_.stage("checking whether the node can return to service", longest_setting);
        resume_if_cured(checker_, *status, after(time_for_resume_checks(slurm_, limit_)), outcome_);
    }

private:
    [[nodiscard]] std::string variable(const char* name) const { return text_of(request_.environment, name); }

    [[nodiscard]] std::chrono::steady_clock::time_point after(Seconds time) const {
        return start_ + std::chrono::ceil<std::chrono::milliseconds>(time);
    }

    void note_status(const NodeStatus& status) {
        const bool is_out = is_out_of_service(status.state, status.reason);
        action_.is_drained = is_out && status.reason.starts_with(reason_prefix);
        // A prolog may have drained the node later in the same second.
        if (!is_out) action_.in_service_at = status.asked - 1;
    }

    void note_broken_setting(const std::string& problem) {
        outcome_.notices.push_back("the gate only observes, because the config is broken: " + problem +
                                   "; it drains no node until that is fixed");
        has_broken_setting_ = true;
        may_be_enforced_ = true;  // An Xid must still count once the config is corrected.
    }

    Plan make_plan(const std::optional<NodeStatus>& status) {
        checker_.choose_settings(status);
        may_be_enforced_ =
            some_partition_enforces(checker_.config, status ? std::optional(status->partitions) : std::nullopt);
        if (!checker_.settings.problem.empty()) note_broken_setting(checker_.settings.problem);

        const char* timeout_key =
            variable("SLURM_SCRIPT_CONTEXT").starts_with("epilog") ? "epilogtimeout" : "prologtimeout";
        limit_ = time_limit(checker_.settings, job_.empty() ? std::nullopt : slurms_time_limit(slurm_, timeout_key));
        messages_.limit(limit_.total);

        Plan plan = checker_.plan();
        plan.setup.deadline = after(limit_.for_checks);
        if (job_.empty() && !node_.empty())
            plan.setup.timeout = std::min(plan.setup.timeout, longest_health_check_timeout);
        return plan;
    }

    /// Returns whether the failures have had all the effect that the admin wants them to have.
    bool act_on_failures(const Moment& time) {
        const std::vector<Result> failures = outcome_.report.with_status(Status::failed);
        Situation situation{checker_.settings.mode.value_or(GateMode::enforce), job_.empty(), Seconds(time.since_boot)};
        if (node_.empty()) situation.count = DrainCount();  // Run by hand, it has only its exit status to give.
        Decision decision = decide(failures, situation);
        if (!node_.empty() && decision.depends_on_count()) decision = decide_with_slurm(failures, situation);

        const std::string fault = outcome_.report.describe(decision.failure);
        outcome_.drain = decision.keeps_job_off();
        const std::string reason = explain(decision, situation.count, has_broken_setting_);
        if (!outcome_.drain) action_.why_not_drained = reason;
        if (decision.action != Action::drain) action_.drain_reason.clear();
        action_.is_drained |= outcome_.drain && !node_.empty();
        if (!node_.empty() || !outcome_.drain) outcome_.notices.push_back(fmt::format("{}: {}", reason, fault));
        messages_.outcome(outcome_);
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
            return (partition.empty() ? checker_.settings : settings_for(checker_.config, partition, {}))
                .max_drained.value_or(default_max_drained);
        });
        const Seconds longest_wait = (limit_.total - limit_.for_checks) / (job_.empty() ? 6 : 3);
        std::this_thread::sleep_for(
            turn_to_ask(nodes_checked_together(slurm_, request_.environment), node_, longest_wait));
        situation.count = drainer.count();
        // The limits of the node's other partitions apply to this job's drain too.
        for (const NodeGroup& group : situation.count.value_or(DrainCount()).groups) {
            if (group.max_drained > unknown_drain_limit) continue;
            note_broken_setting(settings_for(checker_.config, group.partition, {}).problem);
            situation.mode = GateMode::observe;
        }
        Decision decision = decide(failures, situation);
        if (decision.action != Action::drain) return decision;
        action_.drain_reason = drain_reason(outcome_.report.describe(decision.failure));
        const auto recount = drainer.drain_and_count(action_.drain_reason);
        // A drain that is in no count, as one by the exit status alone would be, is under no limit.
        situation.count = recount && recount->is_out_of_service ? recount : std::nullopt;
        // With a reason of ours, the node is out only by this drain. Any other is an admin's, who came between.
        if (situation.count && contains(recount->groups.front().drained_by_gate, node_))
            situation.count->is_out_of_service = false;
        const Decision confirmed = decide(failures, situation);
        const bool stays_drained = !confirmed.keeps_job_off() && !drainer.undo_drain() && situation.count;
        return stays_drained ? decision : confirmed;
    }

    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    const CheckRequest& request_;
    const WorkerMessages& messages_;
    GateOutcome& outcome_;
    NodeChecker checker_;
    const SlurmSite& slurm_ = checker_.slurm;
    const std::string& node_ = checker_.node;
    const std::string& job_ = checker_.job;
    bool may_be_enforced_ = true;  ///< For another job on this node, if not for this run.
    bool has_broken_setting_ = false;
    TimeLimit limit_{};
    GateAction action_;
};

}  // namespace

void check_and_act(const CheckRequest& request, const WorkerMessages& messages) {
    GateOutcome outcome;
    try {
        messages.stage("reading slurm.conf and gres.conf", 2 * file_stage_timeout);
        Gate(request, messages, outcome).run();
    } catch (const std::exception& error) {
        outcome.notices.push_back(outcome.report.results.empty()
                                      ? fmt::format("the gate could not check the GPUs: {}", error.what())
                                      : error.what());
    }
    messages.outcome(outcome);
}

}  // namespace gpuenv::gate
