#include "gate/resume.hpp"

#include "base/message.hpp"
#include "gate/allocation.hpp"
#include "gate/drain.hpp"
#include "gate/node_settings.hpp"
#include "gate/resume_rules.hpp"
#include "health/against_history.hpp"

namespace gpuenv::gate {

using namespace health;

namespace {

bool is_ready_to_resume(const NodeStatus& status) {
    return is_empty_state(status.state) && !is_in_transition(status.state);
}

/// One try at returning a node to service, which the gate has drained with `reason`.
class ResumeAttempt {
public:
    ResumeAttempt(NodeChecker& checker, std::string reason, ResumeOutcome& outcome)
        : checker_(checker), reason_(std::move(reason)), outcome_(outcome) {}

    /// `new_state` is one of scontrol's.
    void run(Plan plan, const char* new_state) {
        start_new_gpus_afresh(plan);
        const CheckResults results = checker_.check_whole_node(plan);
        outcome_.report = results.report;
        outcome_.status = results.report.verdict();
        const std::string ending = outcome_.status == Exit::fine ? undo_drain(new_state) : why_it_stays(plan);
        checker_.write_down(results, plan,
                            {.settlement = Settlement::settled,
                             .is_drained = !outcome_.resumed,
                             .in_service_at = outcome_.resumed ? results.report.time : 0,
                             .has_tried_to_resume = true});
        outcome_.notices.push_back(ending);
    }

private:
    void start_new_gpus_afresh(const Plan& plan) try {
        ProbeRequest only_listing;
        only_listing.library_path = plan.request.library_path;
        const ProbeRun listing = run_probe(only_listing, plan.setup);
        update_history(checker_.state.path, history_timeout, [&](History& history) {
            for (const Gpu& gpu : forget_replaced_gpus(listing.report.gpus, history))
                outcome_.notices.push_back(gpu.title() + " has replaced another GPU, so its slot gets a new baseline");
            checker_.state.history = history;
        });
    } catch (const Error& error) {
        outcome_.notices.emplace_back(error.what());  // A full disk must not keep a repaired node out.
    }

    [[nodiscard]] std::string why_it_stays(const Plan& plan) const {
        const Report& report = outcome_.report;
        if (outcome_.status == Exit::problem) {
            const Result failure = report.with_status(Status::failed).front();
            const bool is_logged = find_check(failure.check)->policy.reports_events || failure.started < 0;
            return fmt::format("the node stays drained, because it still fails: {}{}", report.describe(failure),
                               is_logged ? "; if that is from before the repair, run `gpuenv resume` again" : "");
        }
        const Result* unchecked = find_first(report.results, std::mem_fn(&Result::could_not_run));
        std::string cause = unchecked == nullptr ? "no GPU was checked" : report.describe(*unchecked);
        if (plan.skip_reasons.contains("context")) cause = "another check or a job is using the node; try again later";
        return "the node stays drained, because some checks did not run: " + cause;
    }

    std::string undo_drain(const char* new_state) {
        outcome_.status = Exit::unchecked;
        // An admin may have taken the node over while it was being checked.
        const auto before = checker_.ask_status();
        if (!before) return "the node passes, but it stays drained, because slurmctld did not answer";
        if (is_out_of_service(before->state, before->reason)) {
            if (before->reason != reason_ || !is_ready_to_resume(*before))
                return fmt::format("the node passes, but it is left as it is, because it is now {}, with the reason {}",
                                   before->state, printable(before->reason));
            (void)checker_.slurm.ask(
                {"scontrol", "update", "NodeName=" + checker_.node, fmt::format("State={}", new_state)});
        }
        const auto after = checker_.ask_status();
        if (!after) return "the node passes, but slurmctld did not say whether it is back in service; see `sinfo -R`";
        if (is_out_of_service(after->state, after->reason))
            return fmt::format("the node passes, but Slurm keeps it {}; run `gpuenv resume` as root", after->state);
        outcome_.status = Exit::fine;
        outcome_.resumed = true;
        return "the node passes the deep checks, and is back in service";
    }

    NodeChecker& checker_;
    std::string reason_;
    ResumeOutcome& outcome_;
};

std::string only_name_in_slurm(const Environment& environment) {
    const Strings names = names_in_slurm(SlurmSite(environment), environment);
    if (names.size() > 1)
        refuse("this machine is several of Slurm's nodes: {}; name one in SLURMD_NODENAME",
               printable(join(names, ", ")));
    return names.front();
}

const char* in_words(AutoResume judgement) {
    if (judgement == AutoResume::repeat_offender) return "its fault keeps coming back";
    if (judgement == AutoResume::tried_recently) return "the deep checks did not pass within the last hour";
    return judgement == AutoResume::needs_reboot ? "it has not been rebooted since the Xid"
                                                 : "it has had a fault that a reset does not cure";
}

}  // namespace

ResumeOutcome resume_this_node(CheckRequest request) {
    request.environment.erase("SLURM_JOB_ID");
    request.environment["SLURMD_NODENAME"] = only_name_in_slurm(request.environment);
    ResumeOutcome outcome;
    const WorkerMessages nobody_listens;
    NodeChecker checker(request, nobody_listens, outcome.notices);
    checker.read_config();
    const auto status = checker.ask_status();
    if (!status) {
        throw Error(Exit::unchecked,
                    fmt::format("slurmctld did not answer, or has no node {}; run this on the drained node",
                                quote(checker.node)));
    }
    outcome.report.level = Level::deep;
    outcome.report.stamp(request.environment);
    if (!is_out_of_service(status->state, status->reason)) {
        outcome.notices.emplace_back("the node is in service already, so nothing was checked");
        return outcome;
    }
    checker.choose_settings(status);
    if (!checker.settings.problem.empty())
        refuse("the node stays drained, because the config is broken: {}", checker.settings.problem);
    checker.open_state();
    if (!checker.state.is_writable) {
        throw Error(Exit::unchecked, fmt::format("cannot write to {}; run this as root, with that file system working",
                                                 printable(checker.state.path.native())));
    }
    if (!is_gates_drain(status->reason, checker.state.logbook)) {
        refuse(
            "the gate did not give {} its reason, so it stays out of service: {}; to test it, run "
            "`gpuenv check --level deep`, and to resume it anyway, run `scontrol update NodeName={} State=RESUME`",
            checker.node, printable(status->reason), checker.node);
    }
    if (!is_ready_to_resume(*status)) {
        throw Error(Exit::unchecked,
                    fmt::format("{} is {}; wait until it has no job and no pending reboot, and try again", checker.node,
                                status->state));
    }
    // RESUME also ends the state DOWN, which a node gets while it is switched off for a repair.
    ResumeAttempt(checker, status->reason, outcome).run(checker.plan_for_resuming(), "RESUME");
    log_line(LOG_NOTICE, "resume: " + outcome.notices.back());
    return outcome;
}

void resume_if_cured(NodeChecker& checker, const NodeStatus& status, std::chrono::steady_clock::time_point deadline,
                     GateOutcome& outcome) {
    if (!checker.state.is_writable || !is_out_of_service(status.state, status.reason) || !is_ready_to_resume(status))
        return;
    const Logbook logbook = load_logbook(checker.state.path);
    const Drain* drain = drain_in_logbook(status.reason, logbook);
    // Whether a node that was down may return is for Slurm's ReturnToService to say. Its state shows only the drain.
    if (drain == nullptr ||
        !checker.slurm
             .table({"sinfo", "--noheader", "--all", "--Node", "--states=down", "--nodes=" + checker.node}, {"%N"})
             .empty())
        return;
    if (const AutoResume judgement = judge_auto_resume(*drain, logbook, Moment::now().boot, status.asked);
        judgement != AutoResume::allowed) {
        return outcome.notices.push_back(
            fmt::format("the node passes, but it stays drained, because {}; after a repair, run `gpuenv resume`",
                        in_words(judgement)));
    }
    Plan plan = checker.plan_for_resuming();
    plan.setup.deadline = deadline;
    plan.setup.timeout = std::min(plan.setup.timeout, longest_health_check_timeout);
    const Seconds time_left = deadline - std::chrono::steady_clock::now();
    plan.request.stress_seconds = std::min(plan.request.stress_seconds, std::max(time_left.count() / 3, 1.0));
    ResumeOutcome attempt;
    ResumeAttempt(checker, status.reason, attempt).run(plan, "UNDRAIN");
    outcome.report = attempt.report;
    outcome.notices.insert(outcome.notices.end(), attempt.notices.begin(), attempt.notices.end());
}

}  // namespace gpuenv::gate
