#pragma once

#include "explain/confirm.hpp"

namespace gpuenv::explain {

/// For a cause in the environment: asks doctor, and looks for a missing library in the site's profiles. It sees the
/// files as they are now, on this machine.
void check_with_files(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                      Confirmation& confirmation);

}  // namespace gpuenv::explain
