// What was not checked, so that silence is not taken for a pass.
#include "doctor/diagnoses.hpp"

namespace gpuenv::doctor {

void skipped_checks(const Inspection& inspection, Findings& findings) {
    if (!inspection.has_gpu_software()) {
        findings.add({"no-framework", Severity::note,
                      inspection.installed.python.is_native
                          ? "this program has no GPU code, and links none of CUDA's libraries"
                          : "this environment has no package that uses a GPU",
                      "activate the job's environment, or give its path"});
    }
    if (inspection.target.archs.empty()) {
        findings.add({"skipped", Severity::note, "the check for GPU code is skipped, because the GPU is unknown",
                      "add --gpu sm_NN or --partition NAME"});
    }
    if (!inspection.target.driver) {
        findings.add({"skipped", Severity::note, "the checks of the driver are skipped, because its version is unknown",
                      "add --driver VERSION or --partition NAME"});
    }
}

}  // namespace gpuenv::doctor
