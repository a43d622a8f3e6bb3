#pragma once

// gpuenv's own variables in a job. This is C, so that the preload library can use it too.

// Users set these.
static const char* const asked_profile_variable = "GPUENV";
static const char* const shadow_variable = "GPUENV_SHADOW";
static const char* const debug_variable = "GPUENV_DEBUG";

// From srun and sbatch to the nodes. Slurm exports these whatever --export says, because of their prefix.
static const char* const profile_name_variable = "SLURM_GPUENV";
static const char* const default_table_variable = "SLURM_GPUENV_DEFAULTS";
static const char* const saved_profile_variable = "SLURM_GPUENV_SAVED";
static const char* const frozen_project_variable = "SLURM_GPUENV_PROJECT";
/// What only srun knows, and the job's first node needs for the job's record. The task removes it.
static const char* const srun_note_variable = "SLURM_GPUENV_SRUN";
/// Leads the preload library to the step's notes on this node.
static const char* const notes_variable = "SLURM_GPUENV_NOTES";
/// What slurmctld has said of the job's dynamic nodes.
static const char* const features_variable = "SLURM_GPUENV_FEATURES";
/// Without MUNGE, the tasks of `gpuenv check` know each other by this secret.
static const char* const step_key_variable = "SLURM_GPUENV_KEY";

// In a job that has a profile.
static const char* const profile_variable = "GPUENV_PROFILE";
static const char* const config_variable = "GPUENV_CONFIG";
static const char* const chosen_by_variable = "GPUENV_CHOSEN_BY";
static const char* const gpu_arch_variable = "GPUENV_GPU_ARCH";
static const char* const undo_variable = "GPUENV_UNDO";

// For the hooks.
static const char* const command_variable = "GPUENV_COMMAND";
/// The BASH_ENV that gpuenv's hook stands in front of.
static const char* const next_hook_variable = "GPUENV_BASH_ENV";
/// bash code that defines the functions that are not exported, because /bin/sh would complain of their names.
static const char* const unexported_functions_variable = "GPUENV_FUNCTIONS";
/// "$CUDA_HOME:$PATH" as gpuenv last saw it. While it is set, the preload library and the bash hook watch for the
/// script's choices.
static const char* const watched_path_variable = "GPUENV_WATCHED_PATH";
static const char* const unwatched_variable = "GPUENV_UNWATCHED";

// From a profile to the preload library.
static const char* const site_nccl_variable = "GPUENV_NCCL";
static const char* const inherited_nccl_variable = "GPUENV_INHERITED_NCCL";
static const char* const profile_directories_variable = "GPUENV_LIBRARY_PATH";
static const char* const header_directories_variable = "GPUENV_HEADER_PATH";
/// Holds the job's LD_LIBRARY_PATH until the preload library, in the new program, puts it back.
static const char* const usual_path_variable = "GPUENV_USUAL_LIBRARY_PATH";

// Into a container.
/// It has a name of its own, so that nothing takes these few settings for a whole profile.
static const char* const settings_undo_variable = "GPUENV_UNDO_SETTINGS";
/// What the plugin offers to enroot's hook.
static const char* const offer_variable = "GPUENV_CONTAINER_OFFER";
static const char* const net_libraries_variable = "GPUENV_NET_LIBRARIES";
static const char* const net_need_variable = "GPUENV_NET_NEED";
/// The NCCL_NET that the profile has set and the job has not chosen.
static const char* const required_network_variable = "GPUENV_NET_REQUIRED";
