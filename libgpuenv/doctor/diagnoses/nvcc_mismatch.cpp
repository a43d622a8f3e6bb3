// An nvcc of another CUDA than torch's, with which torch refuses to build extensions.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"

namespace gpuenv::doctor {

void nvcc_mismatch(const Inspection& inspection, Findings& findings) {
    const Framework* torch = inspection.installed.main_framework();
    if (torch == nullptr || torch->name != "torch" || !torch->cuda || !inspection.nvcc ||
        inspection.nvcc->release() == torch->cuda_text())
        return;
    const bool is_refused = inspection.nvcc->major != torch->cuda->major;
    findings.add({Cause::Kind::nvcc},
                 {"nvcc-mismatch", is_refused ? Severity::warning : Severity::note,
                  fmt::format("{} is CUDA {}, but {} is built for CUDA {}, so torch extensions {}",
                              inspection.toolkit->nvcc().native(), inspection.nvcc->release(), torch->title(),
                              torch->cuda_text(), is_refused ? "cannot be built" : "build with a warning"),
                  fmt::format("load CUDA {}, or point CUDA_HOME at it", torch->cuda_text())});
}

}  // namespace gpuenv::doctor
