/* What needs slurm.h. */
#include "slurm_api.h"

#include <slurm/slurm.h>

int gpuenv_is_extern_step(uint32_t step_id) {
    return step_id == SLURM_EXTERN_CONT;
}

int gpuenv_is_first_step(uint32_t step_id) {
    return step_id == 0 || step_id == SLURM_BATCH_SCRIPT || step_id == SLURM_INTERACTIVE_STEP;
}
