#include "health/own_check.hpp"

#include "config/config_files.hpp"
#include "env/variables.h"
#include "health/check_run.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/job_partition.hpp"

namespace gpuenv::health {
namespace {

Plan plan_for_job(const CheckRequest& request) {
    const Environment& environment = request.environment;
    const bool has_config = !request.config.empty() || is_file(default_config_file);
    const Config config = has_config ? load_config(request.config) : Config();
    GateSettings settings = settings_for(config, partition_in_effect(environment), request.overrides);
    settings.level = request.overrides.level;  // The config's level is for prologs.

    Plan plan = plan_from(settings, environment);
    plan.setup.show_progress = request.show_progress;
    plan.request.nccl = request.nccl.empty() ? text_of(environment, site_nccl_variable) : request.nccl;
    // Otherwise the preload library could give the probe the site's NCCL, where it leaves a framework its own.
    if (!request.nccl.empty() && environment.contains(site_nccl_variable))
        plan.setup.environment[site_nccl_variable] = request.nccl;
    plan.request.gpus_expected = environment.contains("SLURM_STEP_GPUS") || environment.contains("SLURM_JOB_GPUS");
    // In a job without GPUs, and with no cgroup to hide them, CUDA would show those of other jobs.
    if (environment.contains("SLURM_JOB_ID") && !environment.contains("CUDA_VISIBLE_DEVICES") &&
        !plan.request.gpus_expected) {
        plan.setup.environment["CUDA_VISIBLE_DEVICES"] = "";
    }
    if (parse_number(text_of(environment, "SLURM_SHARDS_ON_NODE")) > 0 ||
        environment.contains("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")) {
        plan.keep_passive("other jobs may share the GPU");
    }
    return plan;
}

Strings find_fast_ports(const Report& report) {
    Strings ports;
    for (const Result& result : report.results) {
        if (result.check == "port-state" && result.status == Status::passed) ports.push_back(result.subject.port);
    }
    // Slingshot's cards are not among the InfiniBand devices.
    for (const Path& card : matching_entries("/sys/class/cxi", "cxi*")) ports.push_back(card.filename());
    return ports;
}

TaskFacts check_this_task(const Plan& plan, Strings& notices) {
    const Environment& environment = plan.setup.environment;
    const Report report = run_planned_checks(plan, notices);
    return {report, find_fast_ports(report),
            environment.contains("SLURM_JOB_ID") && !plan.request.gpus_expected && report.gpus.empty()};
}

void hint_at_gres(const std::vector<NodeFacts>& nodes, Strings& notices) {
    Strings names;
    for (const NodeFacts& node : nodes) {
        if (has_any(node.tasks, [](const auto& task) { return task.second.has_no_gres; })) names.push_back(node.name);
    }
    if (names.empty()) return;
    notices.push_back(fmt::format("this job has no GPU on {}; ask Slurm for GPUs with an option such as --gres=gpu:1",
                                  compress_hostlist(names)));
}

}  // namespace

TaskOutcome check_own_gpus(const CheckRequest& request, Strings& notices) {
    if (request.across_nodes && is_spare_task(request.environment)) {
        TaskOutcome nothing{.own = {}, .is_reported_elsewhere = true};
        nothing.own.stamp(request.environment);
        return nothing;
    }
    const Plan plan = plan_for_job(request);
    const auto step = request.across_nodes ? read_step_layout(request.environment) : std::nullopt;
    // A site that has turned the check off may well block its ports.
    if (step && !contains(plan.turned_off, "nccl-nodes") && !contains(plan.turned_off, "nccl")) {
        TaskOutcome outcome = check_with_step(plan, *step, [&] { return check_this_task(plan, notices); });
        if (outcome.whole) hint_at_gres(outcome.whole->facts.nodes, notices);
        return outcome;
    }
    TaskFacts facts = check_this_task(plan, notices);
    if (step && plan.request.wants("nccl"))
        facts.report.put(Result{"nccl-nodes", {}, Status::skipped, turned_off_reason});
    hint_at_gres({{.name = facts.report.node, .tasks = {{0, facts}}}}, notices);
    return {facts.report, facts.report.verdict()};
}

}  // namespace gpuenv::health
