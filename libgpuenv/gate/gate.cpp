#include "gate/gate.hpp"

#include <thread>

#include "gate/affected_jobs.hpp"
#include "gate/allocation.hpp"
#include "gate/drain.hpp"
#include "gate/node_settings.hpp"
#include "gate/resume.hpp"
#include "gate/resume_rules.hpp"
#include "gate/slurm_job.hpp"
#include "health/fabric_start.hpp"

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
            return "the node is not drained, because its NVSwitch fabric is still starting";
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

        action_.occasion = occasion();
        Plan plan = make_plan(status);
        checker_.open_state();
        const CheckResults results =
            gpus.empty() ? checker_.check_whole_node(plan) : check_once_fabric_is_ready(plan, gpus);
        outcome_.report = results.report;
        messages_.outcome(outcome_);

        // Draining comes first, because each thing after it can hang.
        messages_.stage("asking slurmctld", longest_setting);
        action_.settlement =
            outcome_.report.verdict() == Exit::problem ? act_on_failures(results.fabric_age) : Settlement::settled;
        // A healthy job asks slurmctld only until it has seen that the gate's last drain has ended.
        const bool must_ask = !status && !outcome_.drain && checker_.state.logbook.is_drained;
        if (const auto now = must_ask ? checker_.ask_status() : status) note_status(*now);
        if (!node_.empty()) tell_jobs(results);
        const Logbook logbook = checker_.write_down(results, plan, action_);
        messages_.stage("telling slurmctld", longest_setting);
        if (may_tell_slurm_ && has_any(action_.job_faults, [](const JobFault& fault) { return !fault.kept_job_off; }))
            list_in_node_comment(slurm_, node_, logbook.job_faults);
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

    [[nodiscard]] Occasion occasion() const {
        if (job_.empty()) return node_.empty() ? Occasion::by_hand : Occasion::health_check;
        return variable("SLURM_SCRIPT_CONTEXT").starts_with("epilog") ? Occasion::epilog : Occasion::prolog;
    }

    void note_status(const NodeStatus& status) {
        const bool is_out = is_out_of_service(status.state, status.reason);
        action_.is_drained = action_.is_drained.value_or(is_out && status.reason.starts_with(reason_prefix));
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

        Plan plan = checker_.plan();
        set_time_limit(plan, Seconds(0));
        if (action_.occasion == Occasion::prolog)
            plan.may_reuse_pass = checker_.settings.reuse_time.value_or(Seconds(0));
        if (action_.occasion == Occasion::health_check)
            plan.setup.timeout = std::min(plan.setup.timeout, longest_health_check_timeout);
        return plan;
    }

    void set_time_limit(Plan& plan, Seconds waited) {
        const char* key = action_.occasion == Occasion::epilog ? "epilogtimeout" : "prologtimeout";
        limit_ = time_limit(checker_.settings, job_.empty() ? std::nullopt : slurms_time_limit(slurm_, key), waited);
        if (request_.time_from_nhc.value_or(limit_.total) < limit_.total)
            limit_ = time_limit_of(*request_.time_from_nhc);
        messages_.limit(limit_.total);
        plan.setup.deadline = after(limit_.for_checks);
    }

    /// A node that power saving has just started gets its job at once. Only a drain could keep that job off, and the
    /// job could not use CUDA yet, so its prolog waits.
    CheckResults check_once_fabric_is_ready(Plan& plan, const std::vector<Gpu>& gpus) {
        constexpr Seconds pause{2};
        const Stopwatch waited;
        for (CheckResults results = checker_.check_job_gpus(plan, gpus);; results = checker_.run(plan)) {
            const std::vector<Result> failures = results.report.with_status(Status::failed);
            const auto may_pass_soon = [&](const Result& failure) {
                return is_fabric_starting(failure, failures, results.fabric_age);
            };
            if (failures.empty() || !std::ranges::all_of(failures, may_pass_soon)) return results;
            const bool is_patient = action_.occasion == Occasion::prolog && !has_fabric_failed(failures);
            if (!is_patient && waited.elapsed() >= plan.setup.timeout) return results;
            set_time_limit(plan, waited.elapsed() + pause);
            // A try that is cut short would only hide what this one has found.
            if (plan.setup.deadline - std::chrono::steady_clock::now() < pause + Seconds(2 * results.report.seconds))
                return results;
            checker_.state.logbook.fabric_awaited = results.fabric_awaited;
            std::this_thread::sleep_for(pause);
        }
    }

    Settlement act_on_failures(Seconds fabric_age) {
        const std::vector<Result> failures = outcome_.report.with_status(Status::failed);
        Situation situation{checker_.settings.mode.value_or(GateMode::enforce), job_.empty(), fabric_age};
        if (node_.empty()) situation.count = DrainCount();  // Run by hand, it has only its exit status to give.
        Decision decision = decide(failures, situation);
        if (!node_.empty() && decision.depends_on_count()) decision = decide_with_slurm(failures, situation);

        const std::string fault = outcome_.report.describe(decision.failure);
        outcome_.drain = decision.keeps_job_off();
        const std::string reason = explain(decision, situation.count, has_broken_setting_);
        if (!outcome_.drain) action_.why_not_drained = reason;
        if (decision.action != Action::drain) action_.drain_reason.clear();
        if (outcome_.drain && !node_.empty()) action_.is_drained = true;
        if (!node_.empty() || !outcome_.drain) outcome_.notices.push_back(fmt::format("{}: {}", reason, fault));
        messages_.outcome(outcome_);
        // A job that starts before the fabric is ready may fail for it.
        if (decision.action != Action::wait_for_fabric || action_.occasion == Occasion::prolog) fault_ = fault;
        if (outcome_.drain)
            action_.reason_in_force = decision.action == Action::drain ? fault : situation.count->reason;
        may_tell_slurm_ = situation.count || decision.action == Action::wait_for_fabric;  // That one needs no count.
        return is_settled(decision, situation) ? Settlement::settled : Settlement::open;
    }

    [[nodiscard]] bool is_settled(const Decision& decision, const Situation& situation) const {
        if (decision.action == Action::observe) return !may_be_enforced_;
        // Whoever else holds the drain may end it without knowing of the fault.
        if (decision.action == Action::keep_reason) return has_gates_form(situation.count->reason);
        // Only a prolog or an epilog drains by its exit status.
        return decision.action == Action::drain && (!job_.empty() || (situation.count && !node_.empty()));
    }

    void tell_jobs(const CheckResults& results) {
        if (checker_.settings.mode == GateMode::observe || has_broken_setting_) may_tell_slurm_ = false;
        const AffectedJobs jobs(checker_, results, fault_, may_tell_slurm_);
        if (action_.occasion == Occasion::prolog) action_.job_faults = jobs.tell_starting(outcome_.drain);
        if (action_.occasion == Occasion::epilog)
            action_.job_faults = jobs.tell_ending(action_.is_drained.value_or(false), outcome_.notices);
        if (action_.occasion == Occasion::health_check) action_.job_faults = jobs.tell_running();
    }

    /// Counts, decides and drains. `situation` gets the count that the decision rests on.
    Decision decide_with_slurm(const std::vector<Result>& failures, Situation& situation) {
        const Drainer drainer(slurm_, node_, request_.time_from_nhc.has_value(), [&](const std::string& partition) {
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
    bool may_tell_slurm_ = true;
    Value fault_;  ///< The failure that decided what to do.
    TimeLimit limit_{};
    GateAction action_;
};

}  // namespace

void check_and_act(const CheckRequest& request, const WorkerMessages& messages) {
    GateOutcome outcome;
    try {
        messages.stage("reading slurm.conf and gres.conf", 2 * file_stage_timeout);
        auto turn = take_turn_at(text_of(request.environment, "SLURM_CONF"), longest_setting);
        Gate gate(request, messages, outcome);
        turn.reset();
        gate.run();
    } catch (const std::exception& error) {
        outcome.notices.push_back(outcome.report.results.empty()
                                      ? fmt::format("the gate could not check the GPUs: {}", error.what())
                                      : error.what());
    }
    messages.outcome(outcome);
}

}  // namespace gpuenv::gate
