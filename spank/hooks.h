#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include <slurm/spank.h>

int gpuenv_init(spank_t spank, int argc, char** argv);
int gpuenv_after_options(spank_t spank);
void gpuenv_before_task(void);
void gpuenv_start_task(spank_t spank);

#ifdef __cplusplus
}
#endif
