// A framework, or an extension's own CUDA runtime, that needs a newer driver than the node has.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"
#include "doctor/target.hpp"
#include "gpu/drivers.hpp"

namespace gpuenv::doctor {

void driver_too_old(const Inspection& inspection, Findings& findings) {
    const auto driver = effective_driver(inspection);
    for (const Import& import : driver ? inspection.imports : std::vector<Import>()) {
        const LibraryRef runtime = import.library("libcudart.so.");
        auto cuda = import.framework != nullptr ? import.framework->cuda : std::nullopt;
        if (!cuda && runtime) cuda = parse_version(number_after(runtime->name(), ".so."));
        if (!cuda || driver->major >= driver_for_cuda(*cuda)) continue;
        const std::string build = import.framework != nullptr
                                      ? command_for_fitting_build(*import.framework, inspection)
                                      : fmt::format("install a build of it for CUDA {}", newest_cuda_major(*driver));
        const bool is_exact = import.framework != nullptr && import.framework->cuda;
        findings.add({Cause::Kind::cuda_release, std::to_string(cuda->major)},
                     {"driver-too-old", Severity::error,
                      fmt::format("{} ({}) is built for CUDA {}, which needs driver {} or newer, and the driver is {}",
                                  import.title, import.root.native(),
                                  is_exact ? import.framework->cuda_text() : std::to_string(cuda->major),
                                  driver_for_cuda(*cuda), driver->major),
                      build});
        findings.mark_explained({Cause::Kind::ptx, import.root});
    }
}

}  // namespace gpuenv::doctor
