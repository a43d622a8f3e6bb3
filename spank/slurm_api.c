#include "slurm_api.h"

#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stddef.h>

#include "hooks.h"

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(21, 8, 0)
#error "gpuenv needs Slurm 21.08 or newer"
#endif

bool gpuenv_in_srun(void) {
    return spank_context() == S_CTX_LOCAL;
}

bool gpuenv_in_allocator(void) {
    return spank_context() == S_CTX_ALLOCATOR;
}

bool gpuenv_in_slurmstepd(void) {
    return spank_context() == S_CTX_REMOTE;
}

void gpuenv_log_error(const char* text) {
    slurm_error("gpuenv: %s", text);
}

void gpuenv_log_info(const char* text) {
    slurm_info("gpuenv: %s", text);
}

static int take_option(int value, const char* argument, int remote) {
    (void)value;
    (void)remote;
    return gpuenv_take_option(argument) ? ESPANK_SUCCESS : -1;
}

void gpuenv_register_option(struct gpuenv_spank* spank, const char* help) {
    /* sbatch and salloc ignore a static table of options. */
    static struct spank_option option = {.name = "gpuenv", .arginfo = "NAME", .has_arg = 1, .cb = take_option};
    option.usage = (char*)help;
    spank_option_register((spank_t)spank, &option);
}

const char* gpuenv_option_value(struct gpuenv_spank* spank, const char* name) {
    struct spank_option option = {.name = (char*)name, .has_arg = 1};
    char* value = NULL;
    if (spank_option_getopt((spank_t)spank, &option, &value) != ESPANK_SUCCESS) return NULL;
    return value == NULL ? "" : value;
}

static uint32_t number_item(struct gpuenv_spank* spank, spank_item_t item) {
    uint32_t number = 0;
    spank_get_item((spank_t)spank, item, &number);
    return number;
}

uint32_t gpuenv_job_id(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_ID);
}

uint32_t gpuenv_array_id(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_ARRAY_ID);
}

uint32_t gpuenv_node_id(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_NODEID);
}

uint32_t gpuenv_node_count(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_NNODES);
}

uint32_t gpuenv_local_task_count(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_LOCAL_TASK_COUNT);
}

bool gpuenv_job_account(struct gpuenv_spank* spank, uid_t* user, gid_t* group, const gid_t** groups, int* count) {
    return spank_get_item((spank_t)spank, S_JOB_UID, user) == ESPANK_SUCCESS &&
           spank_get_item((spank_t)spank, S_JOB_GID, group) == ESPANK_SUCCESS &&
           spank_get_item((spank_t)spank, S_JOB_SUPPLEMENTARY_GIDS, groups, count) == ESPANK_SUCCESS;
}

int gpuenv_task_status(struct gpuenv_spank* spank) {
    int status = 0;
    spank_get_item((spank_t)spank, S_TASK_EXIT_STATUS, &status);
    return status;
}

bool gpuenv_is_extern_step(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_STEPID) == SLURM_EXTERN_CONT;
}

bool gpuenv_is_batch_step(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_STEPID) == SLURM_BATCH_SCRIPT;
}

bool gpuenv_is_interactive_step(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_STEPID) == SLURM_INTERACTIVE_STEP;
}

bool gpuenv_is_first_step(struct gpuenv_spank* spank) {
    return number_item(spank, S_JOB_STEPID) == 0 || gpuenv_is_batch_step(spank) || gpuenv_is_interactive_step(spank);
}

char** gpuenv_job_environment(struct gpuenv_spank* spank) {
    char** entries = NULL;
    spank_get_item((spank_t)spank, S_JOB_ENV, &entries);
    return entries;
}

char** gpuenv_job_command(struct gpuenv_spank* spank, int* count) {
    char** words = NULL;
    *count = 0;
    spank_get_item((spank_t)spank, S_JOB_ARGV, count, &words);
    return words;
}

const char* gpuenv_change_variable(struct gpuenv_spank* spank, const char* name, const char* value) {
    const spank_err_t status =
        value ? spank_setenv((spank_t)spank, name, value, 1) : spank_unsetenv((spank_t)spank, name);
    return status == ESPANK_SUCCESS ? NULL : spank_strerror(status);
}

const char* gpuenv_send_variable(struct gpuenv_spank* spank, const char* name, const char* value) {
    const spank_err_t status = spank_job_control_setenv((spank_t)spank, name, value, 1);
    return status == ESPANK_SUCCESS ? NULL : spank_strerror(status);
}
