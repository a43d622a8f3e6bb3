// A library that is found nowhere.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv::doctor {
namespace {

std::string fix_for(const std::string& name, const Import& import, const Inspection& inspection) {
    // Uninstalling a wheel deletes the files that it shared with another.
    for (const auto& [file, claims] : inspection.installed.packages.claims) {
        if (file.filename() == name) return command_to_reinstall(file, inspection);
    }
    if (import.framework != nullptr) return command_for_fitting_build(*import.framework, inspection);
    return fmt::format("load the module that has {}, or rebuild {} in this environment", name,
                       shell_word(import.root.native()));
}

}  // namespace

void missing_library(const Inspection& inspection, Findings& findings) {
    for (const Import& import : inspection.imports) {
        for (const LinkFailure& failure : import.failures) {
            if (failure.kind != LinkFailure::Kind::not_found || failure.culprit) continue;
            // Packages ship optional modules, for MPI or TBB, that are not expected to load everywhere.
            const bool is_needed =
                import.framework != nullptr || is_torch_library(failure.wanted) || is_cuda_library(failure.wanted);
            findings.add({Cause::Kind::missing_library, failure.wanted},
                         {"missing-library", is_needed ? Severity::error : Severity::note,
                          fmt::format("{} needs {}, which is not found", failure.user->shown(), failure.wanted),
                          fix_for(failure.wanted, import, inspection)});
        }
        if (import.absent_for_gpu.empty()) continue;
        findings.add({Cause::Kind::missing_library, import.absent_for_gpu.front()},
                     {"missing-library", Severity::warning,
                      fmt::format("{} cannot use a GPU without {}, which it cannot find", import.title,
                                  join(import.absent_for_gpu, ", ")),
                      fix_for(import.absent_for_gpu.front(), import, inspection)});
    }
}

}  // namespace gpuenv::doctor
