/* All that the plugin asks of Slurm. Sites compile the C files against their own Slurm, and link them with prebuilt C++
 * (see build-plugin). So no constant, layout or signature of Slurm's may appear here, or in the C++. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Slurm's spank_t. */
struct gpuenv_spank;

/* Whether this process is srun. */
bool gpuenv_in_srun(void);

/* Whether this process is sbatch, salloc or scrontab. */
bool gpuenv_in_allocator(void);

bool gpuenv_in_slurmstepd(void);

void gpuenv_log_error(const char* text);
void gpuenv_log_info(const char* text);

/* Adds --gpuenv, whose values go to gpuenv_take_option. Slurm keeps `help`. */
void gpuenv_register_option(struct gpuenv_spank* spank, const char* help);

/* Null if it was not given. Slurm finds an option by its name alone, so it answers for another plugin's too. */
const char* gpuenv_option_value(struct gpuenv_spank* spank, const char* name);

/* Each of these is 0 if Slurm does not know it. */
uint32_t gpuenv_job_id(struct gpuenv_spank* spank);
uint32_t gpuenv_array_id(struct gpuenv_spank* spank);
uint32_t gpuenv_node_id(struct gpuenv_spank* spank);
uint32_t gpuenv_node_count(struct gpuenv_spank* spank);
uint32_t gpuenv_local_task_count(struct gpuenv_spank* spank);

/* False if Slurm does not know them. It keeps `groups`. */
bool gpuenv_job_account(struct gpuenv_spank* spank, uid_t* user, gid_t* group, const gid_t** groups, int* count);

/* That of the task that has just ended, as wait gives it. */
int gpuenv_task_status(struct gpuenv_spank* spank);

/* Whether this is the step that only holds a job's processes, and starts no task. */
bool gpuenv_is_extern_step(struct gpuenv_spank* spank);

bool gpuenv_is_batch_step(struct gpuenv_spank* spank);

/* Whether this is salloc's shell on a node. */
bool gpuenv_is_interactive_step(struct gpuenv_spank* spank);

/* Whether this is a job's batch script, its interactive shell, or its first srun. */
bool gpuenv_is_first_step(struct gpuenv_spank* spank);

char** gpuenv_job_environment(struct gpuenv_spank* spank);
char** gpuenv_job_command(struct gpuenv_spank* spank, int* count);

/* A null `value` unsets the variable. This returns null, or why Slurm refused. */
const char* gpuenv_change_variable(struct gpuenv_spank* spank, const char* name, const char* value);

/* In sbatch, sets a variable of the job control environment. The batch script gets it as SLURM_SPANK_NAME, and the
 * prolog as SPANK_NAME. This returns null, or why Slurm refused. */
const char* gpuenv_send_variable(struct gpuenv_spank* spank, const char* name, const char* value);

#ifdef __cplusplus
}
#endif
