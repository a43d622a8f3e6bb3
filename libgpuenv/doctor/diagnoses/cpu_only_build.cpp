// A framework that was built without CUDA, as conda chooses on a login node that has no GPU.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"

namespace gpuenv::doctor {

void cpu_only_build(const Inspection& inspection, Findings& findings) {
    for (const Framework& framework : inspection.installed.frameworks) {
        if (framework.uses_cuda) continue;
        // Many packages bring a CPU-only JAX or TensorFlow along for their data loaders.
        const bool is_extra = inspection.installed.main_framework() != nullptr;
        const char* cause = inspection.installed.python.kind == PythonKind::conda
                                ? "; conda chooses a CPU build on a machine with no GPU"
                                : "";
        findings.add({"cpu-only-build", is_extra ? Severity::note : Severity::error,
                      fmt::format("{} in {} is a CPU-only build, and cannot use a GPU{}", framework.title(),
                                  framework.packages.native(), cause),
                      command_for_fitting_build(framework, inspection)});
    }
}

}  // namespace gpuenv::doctor
