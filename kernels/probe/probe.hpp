#pragma once

#include "probe/reporter.hpp"

namespace gpuenv::probe {

/// Runs the checks that the request asks for. One that an earlier result rules out gets no event.
void run_request(const health::ProbeRequest& request, Reporter& reporter);

}  // namespace gpuenv::probe
