#pragma once

#include "gate/gate.hpp"

namespace gpuenv::gate {

// A process that waits in a hung file system may be beyond any signal, and Slurm would wait for it in turn. So the gate
// works in a second process, and the first does nothing but keep the time.

/// For Prolog=, Epilog= and HealthCheckProgram=. It returns on time. Trouble with the gate itself becomes a notice, and
/// never a drain.
GateOutcome run_gate(const health::CheckRequest& request);

/// That second process, `gpuenv gate-worker`. It writes one message a line to standard output.
void serve_as_gate_worker(health::CheckRequest request);

}  // namespace gpuenv::gate
