#include "step.hpp"

namespace gpuenv::spank {

void Step::prepare(gpuenv_spank* spank) {
    if (!gpuenv_is_extern_step(spank)) patch.emplace();
}

}  // namespace gpuenv::spank
