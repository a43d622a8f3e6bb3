#include "record/job_start.hpp"

#include <ctime>

#include "base/file_work.hpp"
#include "config/config_reader.hpp"
#include "env/environment.hpp"
#include "env/variables.h"
#include "launch/frozen_project.hpp"
#include "launch/saved_profile.hpp"
#include "record/record.hpp"
#include "record/srun_call.hpp"
#include "record/store.hpp"

namespace gpuenv {
namespace {

constexpr Seconds write_timeout{1};
constexpr std::size_t recorded_value_limit = 8192;
/// Listing the directory takes too long for every launch.
constexpr int jobs_per_pruning = 17;

// Whole names and no prefixes, because an environment holds secrets under any name.
constexpr std::string_view recorded_variables =
    "PATH LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH PYTHONNOUSERSITE VIRTUAL_ENV CONDA_PREFIX CC CXX OMP_NUM_THREADS "
    "CUDA_HOME CUDA_VISIBLE_DEVICES CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUDAARCHS TORCH_CUDA_ARCH_LIST "
    "PYTORCH_CUDA_ALLOC_CONF XLA_FLAGS XLA_PYTHON_CLIENT_MEM_FRACTION GPUENV_SHADOW NCCL_ALGO NCCL_CROSS_NIC "
    "NCCL_CUMEM_ENABLE NCCL_DEBUG NCCL_IB_DISABLE NCCL_IB_GID_INDEX NCCL_IB_HCA NCCL_IB_TIMEOUT NCCL_NET "
    "NCCL_NET_GDR_LEVEL NCCL_NET_PLUGIN NCCL_NVLS_ENABLE NCCL_P2P_DISABLE NCCL_P2P_LEVEL NCCL_PROTO NCCL_SHM_DISABLE "
    "NCCL_SOCKET_IFNAME GLOO_SOCKET_IFNAME FI_PROVIDER UCX_NET_DEVICES UCX_TLS GPUENV_NCCL "
    "GPUENV_INHERITED_NCCL GPUENV_LIBRARY_PATH";

bool is_secret_rule(const EnvRule& rule) {
    return has_any(rule.values, [&](const std::string& value) { return is_secret(rule.name, value); });
}

bool project_has_secret(const JobRecord& record) {
    const auto frozen = frozen_project({{frozen_project_variable, record.frozen_project}});
    Strings problems;
    return frozen && has_any(parse_project_profile(frozen->content, problems).env, is_secret_rule);
}

/// A step that joins the job needs the profile's own settings, so they cannot go by a list of names.
void leave_out_secrets(JobRecord& record) {
    // A project's settings go whole or not at all. They may hold more than the saved profile, which may be too long
    // to be saved, and lacks what a partition's rule has replaced.
    if (project_has_secret(record)) record.frozen_project.clear();
    auto config = saved_config({{saved_profile_variable, record.saved_profile}}, record.profile, record.partition);
    if (!config) return;
    std::erase_if(config->profiles.begin()->second.env, [&](const EnvRule& rule) {
        if (!is_secret_rule(rule)) return false;
        record.left_out.push_back(rule.name);
        return true;
    });
    if (record.left_out.empty()) return;
    const bool is_default = config->partitions.front().default_profile.has_value();
    record.saved_profile = save_profile(*config, record.profile, record.partition, is_default).value_or("");
    record.frozen_project.clear();
}

JobRecord first_record(const std::string& id, bool may_be_in_array, const StepLaunch& launch,
                       const NewProfile& profile) {
    const Environment& job = profile.environment;
    JobRecord record;
    record.job = id;
    if (may_be_in_array && is_job_id(text_of(job, "SLURM_ARRAY_JOB_ID") + "_" + text_of(job, "SLURM_ARRAY_TASK_ID"))) {
        record.array_job = job.at("SLURM_ARRAY_JOB_ID");
        record.array_task = job.at("SLURM_ARRAY_TASK_ID");
    }
    record.cluster = text_of(job, "SLURM_CLUSTER_NAME");
    record.name = text_of(job, "SLURM_JOB_NAME");
    record.time = std::time(nullptr);
    record.partition = launch.partition;
    record.nodes = lookup(job, "SLURM_JOB_NODELIST").value_or(text_of(job, "SLURM_NODELIST"));
    std::error_code ignored;
    record.directory = std::filesystem::current_path(ignored);
    record.profile = text_of(job, profile_variable);
    record.chosen_by = text_of(chosen_by(job));
    record.config = text_of(job, config_variable);
    record.saved_profile = profile.saved;
    if (!project_fingerprint(record.profile, job).empty()) record.frozen_project = job.at(frozen_project_variable);
    leave_out_secrets(record);
    record.modules = entries_of(job, "LOADEDMODULES");
    for (const std::string& name : words(recorded_variables)) {
        if (const Value value = lookup(job, name); value && !is_secret(name, *value))
            record.variables[name] = value->substr(0, recorded_value_limit);
    }
    return record;
}

}  // namespace

void record_job(const std::string& id, StepKind step, const StepLaunch& launch, const NewProfile& profile,
                const std::function<void()>& meanwhile) noexcept try {
    const auto note = step == StepKind::other ? read_srun_note(launch.job) : std::nullopt;
    if (note && !note->starts_job) return;
    const bool is_jobs_start = note || step != StepKind::other;
    // In salloc, a step that names another profile may come before any that has the job's.
    if (!is_jobs_start && !profile.is_jobs_own) return;
    // A job that a task of an array has submitted inherits that task's variables.
    JobRecord record = first_record(id, step == StepKind::array_script || !is_jobs_start, launch, profile);
    if (note) record.output = note->output;
    if (step == StepKind::batch_script || step == StepKind::array_script) record.output = own_output_files();

    const RecordStore store(launch.job);
    try {
        FileWork writing([&] {
            // A job's start replaces what is there: the job was requeued, or its id has come round again.
            if (is_present(store.file_for(record)) && !is_jobs_start) return Strings();
            record.details = read_details(profile.environment, launch.command);
            FileMemory::forget();
            store.write(record);
            if (parse_number(record.job).value_or(0) % jobs_per_pruning == 0) store.prune();
            return Strings();
        });
        meanwhile();
        writing.result(write_timeout);
    } catch (const FileHangs& hang) {
        // If only the software's file system or the driver is slow, the rest is still worth keeping.
        if (hang.file.native().starts_with(store.directory().native())) return;
        FileWork([&] {
            store.write(record);
            return Strings();
        }).result(write_timeout);
    }
} catch (const std::exception&) {
    return;
}

}  // namespace gpuenv
