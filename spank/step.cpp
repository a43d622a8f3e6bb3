#include "step.hpp"

#include "slurm_api.h"

namespace gpuenv::spank {

void Step::prepare(spank_t spank) {
    uint32_t step_id = 0;
    if (spank_get_item(spank, S_JOB_STEPID, &step_id) == ESPANK_SUCCESS && gpuenv_is_extern_step(step_id) != 0) return;
    patch.emplace();
}

Environment job_environment(spank_t spank) {
    char** entries = nullptr;
    spank_get_item(spank, S_JOB_ENV, &entries);
    return read_environment(entries);
}

}  // namespace gpuenv::spank
