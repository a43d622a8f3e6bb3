#include "record/job_start.hpp"

#include "env/variables.h"
#include "launch/frozen_project.hpp"
#include "profile/preload.hpp"
#include "record/hidden_values.hpp"
#include "record/srun_call.hpp"

namespace gpuenv {

std::optional<StepDraft> draft_for(const std::string& job, StepKind step, const StepLaunch& launch,
                                   const StepActivation& activation) {
    const std::optional<NewProfile>& profile = activation.to_record;
    const bool is_inside_recorded_step = launch.job.contains(notes_variable);
    if (!profile && !(activation.is_kept && is_inside_recorded_step && launch.container != Container::entered))
        return std::nullopt;
    const bool is_srun = step == StepKind::first_srun || step == StepKind::later_srun;
    const auto note = is_srun ? read_srun_note(launch.job) : std::nullopt;
    StepDraft draft;
    draft.job = job;
    draft.is_first_node = text_of(launch.job, "SLURM_NODEID") == "0";
    draft.is_whole_job = profile && (!is_srun || (note && note->starts_job));
    // In salloc, a step that names another profile may come before any that has the job's.
    draft.has_jobs_profile = draft.is_whole_job || (profile && !note && profile->is_jobs_own);
    if (draft.has_jobs_profile) {
        const bool is_first = step == StepKind::first_srun && !is_inside_recorded_step;
        draft.part = is_first ? StepDraft::Part::is_first : StepDraft::Part::may_start;
    }
    if (draft.is_whole_job) draft.part = StepDraft::Part::starts;
    // A job that a task of an array has submitted inherits that task's variables.
    draft.may_be_in_array = step == StepKind::array_script || !draft.is_whole_job;
    draft.partition = launch.partition;
    std::error_code ignored;
    draft.directory = std::filesystem::current_path(ignored);
    if (note) draft.output = note->output;
    if (step == StepKind::batch_script || step == StepKind::array_script) draft.output = own_output_files();
    draft.command = launch.command;
    draft.environment = profile ? profile->environment : launch.job;
    draft.saved_profile = profile ? profile->saved : text_of(launch.job, saved_profile_variable);
    return draft;
}

JobRecord first_record(const StepDraft& draft, std::int64_t time) {
    const Environment& job = draft.environment;
    JobRecord record;
    record.job = draft.job;
    if (draft.may_be_in_array &&
        is_job_id(text_of(job, "SLURM_ARRAY_JOB_ID") + "_" + text_of(job, "SLURM_ARRAY_TASK_ID"))) {
        record.array_job = job.at("SLURM_ARRAY_JOB_ID");
        record.array_task = job.at("SLURM_ARRAY_TASK_ID");
    }
    record.cluster = text_of(job, "SLURM_CLUSTER_NAME");
    record.name = text_of(job, "SLURM_JOB_NAME");
    record.time = time;
    record.partition = draft.partition;
    record.nodes = lookup(job, "SLURM_JOB_NODELIST").value_or(text_of(job, "SLURM_NODELIST"));
    record.directory = draft.directory;
    record.output = draft.output;
    record.profile = text_of(job, profile_variable);
    record.chosen_by = text_of(chosen_by(job));
    record.config = text_of(job, config_variable);
    record.saved_profile = draft.saved_profile;
    if (!project_fingerprint(record.profile, job).empty()) record.frozen_project = job.at(frozen_project_variable);
    record.modules = entries_of(job, "LOADEDMODULES");
    for (const char* name : {GPUENV_RECORDED_VARIABLES, "CUDA_VISIBLE_DEVICES"})
        assign(record.variables, name, lookup(job, name));
    const HiddenValues hidden(job);
    hidden.hide_settings(record);
    record.hidden_variables = hidden.hide_variables(record.variables);
    record.gpu_count = parse_number(text_of(job, "SLURM_GPUS_ON_NODE")).value_or(0);
    record.is_watched = is_preload_active(job);
    record.is_open = true;
    return record;
}

}  // namespace gpuenv
