#include "health/own_check.hpp"

#include "config/config_files.hpp"
#include "health/across_nodes.hpp"
#include "health/check_run.hpp"
#include "profile/choice.hpp"
#include "profile/preload.hpp"

namespace gpuenv::health {
namespace {

bool is_first_task_on_node(const Environment& environment) {
    return parse_number(text_of(environment, "SLURM_LOCALID")).value_or(0) == 0;
}

}  // namespace

bool is_spare_task(const Environment& environment) {
    const bool has_own_gpus = environment.contains("SLURM_GPUS_PER_TASK") || environment.contains("SLURM_GPU_BIND") ||
                              mentions(text_of(environment, "SLURM_TRES_PER_TASK"), "gpu");
    return !is_first_task_on_node(environment) && !has_own_gpus;
}

Report check_own_gpus(const CheckRequest& request, Strings& notices) {
    const Environment& environment = request.environment;
    const bool has_config = !request.config.empty() || is_file(default_config_file);
    const Config config = has_config ? load_config(request.config) : Config();
    GateSettings settings = settings_for(config, partition_in_effect(environment), request.overrides);
    settings.level = request.overrides.level;  // The config's level is for prologs.

    Plan plan = plan_from(settings, environment);
    plan.setup.show_progress = request.show_progress;
    plan.request.nccl = text_of(environment, site_nccl_variable);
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
    Report report = run_planned_checks(plan, notices);
    report.stamp(environment);
    if (request.across_nodes && plan.request.wants("nccl") && is_first_task_on_node(environment)) {
        if (const auto result = check_across_nodes(plan, report)) report.put(*result);
    }
    return report;
}

}  // namespace gpuenv::health
