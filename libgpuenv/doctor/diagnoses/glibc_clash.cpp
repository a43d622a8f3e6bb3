// A toolkit whose headers declare cospi in a way that glibc's own now conflict with.
#include <fmt/format.h>
#include <gnu/libc-version.h>

#include "doctor/diagnoses.hpp"
#include "gpu/cuda_releases.hpp"

namespace gpuenv::doctor {

void glibc_clash(const Inspection& inspection, Findings& findings) {
    const auto glibc = parse_version(gnu_get_libc_version());
    if (!inspection.nvcc || !glibc || !conflicts_with_glibc(*inspection.nvcc, *glibc)) return;
    const std::string flags = text_of(inspection.environment, "NVCC_APPEND_FLAGS");
    // A conda compiler has its own, older headers of glibc.
    const bool has_own_headers = !text_of(inspection.environment, "CONDA_BUILD_SYSROOT").empty();
    if (has_own_headers || mentions(flags + text_of(inspection.environment, "NVCC_PREPEND_FLAGS"), "-U_GNU_SOURCE"))
        return;
    findings.add(
        {"glibc-clash", Severity::warning,
         fmt::format("{} is CUDA {}, whose headers conflict with those of glibc {} over cospi, so no .cu file compiles",
                     inspection.toolkit->nvcc().native(), inspection.nvcc->release(), glibc->release()),
         "export NVCC_APPEND_FLAGS=" + shell_word(flags.empty() ? "-U_GNU_SOURCE" : flags + " -U_GNU_SOURCE")});
}

}  // namespace gpuenv::doctor
