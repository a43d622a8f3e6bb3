/* The symbols that Slurm looks for. This file is C because SPANK_PLUGIN exports nothing from C++. */
#include <slurm/spank.h>

#include "hooks.h"

SPANK_PLUGIN(gpuenv, 1)

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    gpuenv_init((struct gpuenv_spank*)spank, argc, argv);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    gpuenv_after_options((struct gpuenv_spank*)spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init_privileged(spank_t spank, int argc, char** argv) {
    (void)spank;
    (void)argc;
    (void)argv;
    gpuenv_before_task();
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    gpuenv_start_task((struct gpuenv_spank*)spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    gpuenv_after_task((struct gpuenv_spank*)spank);
    return ESPANK_SUCCESS;
}
