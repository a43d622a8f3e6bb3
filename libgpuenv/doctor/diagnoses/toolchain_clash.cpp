// A conda environment's own nvcc and gcc, beside variables that name another toolkit.
#include "doctor/diagnoses.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv::doctor {

void toolchain_clash(const Inspection& inspection, Findings& findings) {
    const auto clash = find_toolchain_clash(inspection.environment);
    if (!clash) return;
    findings.add({"toolchain-clash", Severity::warning, clash->message, clash->fix});
    findings.mark_explained({Cause::Kind::host_compiler});
    findings.mark_explained({Cause::Kind::nvcc});
}

}  // namespace gpuenv::doctor
