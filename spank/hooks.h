/* What the C files call in the C++. A hook that must stop a job ends its process, so none returns a status. */
#pragma once

#include "slurm_api.h"

#ifdef __cplusplus
extern "C" {
#endif

void gpuenv_init(struct gpuenv_spank* spank, int argc, char** argv);
/* False refuses the option. */
bool gpuenv_take_option(const char* argument);
void gpuenv_after_options(struct gpuenv_spank* spank);
void gpuenv_before_task(void);
void gpuenv_start_task(struct gpuenv_spank* spank);
void gpuenv_after_task(struct gpuenv_spank* spank);

#ifdef __cplusplus
}
#endif
