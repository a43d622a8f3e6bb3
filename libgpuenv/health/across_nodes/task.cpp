#include "health/across_nodes/task.hpp"

#include <future>

#include "env/variables.h"
#include "health/across_nodes/leader.hpp"
#include "health/across_nodes/pairs.hpp"
#include "health/across_nodes/sockets.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::health {
namespace {

StepLimits limits_for(const Plan& plan) {
    // A node's own checks can hang, be tried again, and hang again. The minute is for a driver that starts slowly.
    const Seconds stress(plan.request.wants("stress") ? plan.request.stress_seconds : 0);
    return {2 * plan.setup.timeout, Seconds(60) + 8 * plan.setup.timeout + 2 * stress};
}

/// Each trial has a new probe, since only ending the process gets NCCL out of a hang.
Attempt attempt_trial(const Plan& plan, const std::vector<Gpu>& gpus, NcclGroup group, Connection& leader) {
    ProbeRequest request = plan.request.narrowed_to(gpus, {"nccl-nodes"});
    group.extra_seconds = std::clamp(group.extra_seconds, 0.0, limits_for(plan).work.count() / 2);
    request.group = std::move(group);

    ProbeSetup setup{plan.setup.environment, plan.setup.timeout};
    setup.environment.erase("NCCL_COMM_ID");  // With it, every trial would meet at the same address.
    log_network_choice(setup.environment);
    setup.pass_on_id = [&](const NcclId& id) { leader.send(MadeId{id}); };

    const ProbeRun run = run_probe(request, setup);
    for (const std::string& line : wanted_log_lines(run.log, plan.setup.environment)) {
        if (plan.setup.show_progress) plan.setup.show_progress(printable(line));
    }
    const Result* result = run.report.find("nccl-nodes", "");
    // After a crash, the cause ends with the start of the log, which says nothing.
    const std::string cause = run.end == ProbeRun::End::crashed ? "the probe crashed" : run.cause;
    Result unfinished{"nccl-nodes", {}, Status::failed, cause.empty() ? "its GPUs could not be used" : cause};
    if (run.end == ProbeRun::End::stopped) unfinished.cause = Reason::could_not_run;
    Attempt attempt{result != nullptr ? *result : unfinished, read_network(run.log)};
    // NCCL's last error may be a later one.
    attempt.met_hidden_gpu =
        attempt.result.status != Status::passed && tells_of_hidden_gpu(attempt.result.message + run.log);
    return attempt;
}

/// Nothing if the leader goes away first.
std::optional<Conclusion> follow(Connection& leader, const TaskFacts& facts, const Plan& plan) {
    const StepLimits limits = limits_for(plan);
    leader.send(facts);
    int messages = 0;
    while (const auto message = leader.receive(2 * limits.arrival + limits.work)) {
        if (const auto* conclusion = message_as<Conclusion>(message)) return *conclusion;
        if (const auto* group = message_as<NcclGroup>(message)) {
            leader.send(attempt_trial(plan, facts.working_gpus(), *group, leader));
        } else if (message_as<RoundBegins>(message) == nullptr) {
            leader.close();
        }
        // Each round has two messages at most.
        if (++messages > 2 * (1 + most_pair_rounds)) leader.close();
    }
    return std::nullopt;
}

std::string no_leader_text(const StepLayout& step) {
    const Strings tried(step.nodes.begin(), step.nodes.begin() + step.possible_leaders());
    return fmt::format("{} found no leader of its step on {}, at the TCP ports {} to {}", step.nodes.at(step.own.node),
                       compress_hostlist(tried), step.first_port, step.first_port + ports_per_step - 1);
}

/// Anyone could answer for another node, so none is asked.
TaskOutcome check_without_proof(const std::function<TaskFacts()>& check_own, const std::string& cause) {
    Report own = check_own().report;
    own.put(unchecked_result("nccl-nodes",
                             fmt::format("the tasks cannot prove that they belong to the step: {}; before srun, run "
                                         "export {}=$(openssl rand -hex 16)",
                                         cause, step_key_variable)));
    return {own, own.verdict()};
}

}  // namespace

TaskOutcome check_with_step(const Plan& plan, const StepLayout& step, const std::function<TaskFacts()>& check_own) {
    const Stopwatch watch;
    const StepLimits limits = limits_for(plan);
    std::unique_ptr<Signer> signer;
    try {
        signer = signer_for_step(plan.setup.environment);
    } catch (const Error& error) {
        return check_without_proof(check_own, error.what());
    }
    TaskOutcome outcome;
    // Before `rendezvous`, so that an exception closes the connection first, and the thread does not wait for this
    // task.
    std::future<StepReport> leading;
    RendezvousEnd rendezvous = find_leader(step, limits, *signer, plan.setup.environment);
    if (rendezvous.listener) {
        auto [near_end, far_end] = socket_pair();
        rendezvous.to_leader = Connection(std::move(near_end));
        const auto lead = [&, plan](Descriptor listener, Connection own_task) {
            outcome.followers = gather_followers(std::move(listener), std::move(own_task), step, limits, *signer);
            return lead_step(outcome.followers, step, limits, plan);
        };
        leading = std::async(std::launch::async, lead, std::move(rendezvous.listener), Connection(std::move(far_end)));
    }
    const std::string if_alone =
        rendezvous.to_leader ? "the task that leads the step ended or stopped answering" : no_leader_text(step);

    const TaskFacts facts = check_own();
    const auto conclusion = follow(rendezvous.to_leader, facts, plan);
    outcome.own = facts.report;
    outcome.own.seconds = watch.elapsed().count();
    if (!conclusion) outcome.own.put(unchecked_result("nccl-nodes", if_alone));
    for (const Result& result : conclusion ? conclusion->results : std::vector<Result>()) outcome.own.put(result);
    outcome.verdict = conclusion ? conclusion->verdict : outcome.own.verdict();

    if (leading.valid()) {
        outcome.whole = leading.get();
        outcome.whole->heading = outcome.own;
        outcome.whole->heading.gpus.clear();
        outcome.whole->heading.results.clear();
    } else if (conclusion) {
        outcome.is_reported_elsewhere = true;
        rendezvous.to_leader.receive(Seconds(2));
    }
    return outcome;
}

}  // namespace gpuenv::health
