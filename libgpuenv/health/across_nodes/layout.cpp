#include "health/across_nodes/layout.hpp"

#include "base/error.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::health {
namespace {

int number_in(const Environment& environment, const char* name) {
    return parse_number(text_of(environment, name)).value_or(0);
}

bool tasks_have_own_gpus(const Environment& environment) {
    // For srun's own --gpus-per-task and --gpu-bind, Slurm 22.05 sets only this one, to a value like "gpu:per_task:1".
    const std::string binding = text_of(environment, "SLURMD_TRES_BIND") + text_of(environment, "SLURM_GPU_BIND");
    if (binding.ends_with("none")) return false;
    return mentions(binding, "gpu") || environment.contains("SLURM_GPU_BIND") ||
           environment.contains("SLURM_GPUS_PER_TASK") || mentions(text_of(environment, "SLURM_TRES_PER_TASK"), "gpu");
}

int first_port_for(const Environment& environment) {
    constexpr int highest = 65536 - ports_per_step;
    const std::string text = text_of(environment, "GPUENV_PORT");
    const auto chosen = text.empty() ? 0 : parse_number(text);
    if (!chosen || *chosen > highest) refuse("GPUENV_PORT is {}, which is not a port up to {}", quote(text), highest);
    if (*chosen != 0) return *chosen;
    // Below the ports that Linux hands out, and different for steps that may share a node.
    const int slot = number_in(environment, "SLURM_JOB_ID") % 1000 * 8 + number_in(environment, "SLURM_STEP_ID") % 8;
    return 20000 + slot * ports_per_step % 12000;
}

}  // namespace

std::optional<StepLayout> read_step_layout(const Environment& environment) {
    StepLayout step;
    step.name = text_of(environment, "SLURM_JOB_ID") + "." + text_of(environment, "SLURM_STEP_ID");
    // With --distribution=arbitrary, the list can name a node once for each task.
    for (const std::string& node : expand_hostlist(text_of(environment, "SLURM_STEP_NODELIST"))) {
        push_unique(step.nodes, node);
    }
    if (tasks_have_own_gpus(environment))
        step.tasks = expand_task_counts(text_of(environment, "SLURM_STEP_TASKS_PER_NODE"));
    if (step.tasks.size() != step.nodes.size()) step.tasks.assign(step.nodes.size(), 1);
    const auto own = std::find(step.nodes.begin(), step.nodes.end(), text_of(environment, "SLURMD_NODENAME"));
    step.own = {static_cast<int>(own - step.nodes.begin()), number_in(environment, "SLURM_LOCALID")};
    if (step.nodes.size() < 2 || !step.has(step.own)) return std::nullopt;
    step.first_port = first_port_for(environment);
    return step;
}

bool is_spare_task(const Environment& environment) {
    return number_in(environment, "SLURM_LOCALID") != 0 && !tasks_have_own_gpus(environment);
}

}  // namespace gpuenv::health
