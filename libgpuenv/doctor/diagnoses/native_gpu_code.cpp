// A native program or its plugin with no code that this GPU runs, or only PTX that is too new for the driver.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"
#include "doctor/native/gpu_fit.hpp"
#include "doctor/native/native_fixes.hpp"
#include "elf/fatbin.hpp"
#include "gpu/drivers.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv::doctor {
namespace {

std::string fix_for_kernels(const KernelMisfit& misfit, const Import& import, const Inspection& inspection) {
    const Library& library = *misfit.library;
    const std::string gpu = misfit.gpu.name();
    if (library.route == Route::site) return "choose another profile, or: export GPUENV_SHADOW=off";
    const auto cuda = cuda_needed_by(import);
    const auto toolkits = cuda ? toolkits_needed(misfit.gpu, newest_cuda_of_major(cuda->major)) : std::nullopt;
    if (import.package->conda) {
        return misfit.ptx || toolkits ? fix_for_other_cuda(import, inspection)
                                      : command_to_build(import.root, inspection);
    }
    if (is_nvidia_library(library.name()))
        return fmt::format("use a release of {} that supports {}, or another GPU", library.name(), gpu);
    return fmt::format(
        "install a build of {} for {}, or rebuild it{} with -DCMAKE_CUDA_ARCHITECTURES={} or nvcc -arch={}",
        import.package->name, gpu, toolkits ? " under " + *toolkits : "", misfit.gpu.digits(), gpu);
}

/// The builds of a group of kernels that `gpu` cannot run, in a program that was linked from objects for different
/// GPUs. None if the program also keeps kernels apart for this GPU, since it then chooses among them. Only a group with
/// PTX counts, because nvcc's link step adds one without PTX and without kernels.
Strings builds_without(const Library& program, const GpuArch& gpu) {
    std::vector<std::vector<GpuCode>> running;
    std::vector<GpuCode> lacking;
    const auto runs_on = [](const GpuArch& one) { return [&one](const GpuCode& code) { return code.runs_on(one); }; };
    each_fatbin(program.path, program.file->gpu_code(), [&](const std::vector<GpuCode>& builds) {
        if (has_any(builds, runs_on(gpu)))
            running.push_back(builds);
        else if (lacking.empty() && builds.front().arch.suffix.empty() &&
                 has_any(builds, [](auto& code) { return code.ptx.has_value(); }))
            lacking = builds;
        return true;
    });
    Strings names;
    for (const GpuCode& code : lacking) push_unique(names, code.name());
    const auto is_apart = [&](const auto& builds) { return !has_any(builds, runs_on(lacking.front().arch)); };
    return lacking.empty() || has_any(running, is_apart) ? Strings() : names;
}

void check_linked_objects(const Import& import, const Inspection& inspection, Findings& findings) {
    const LibraryRef* program = find_first(import.libraries, [&](const LibraryRef& one) {
        return same_file(one->path, inspection.installed.native->given);
    });
    for (const GpuArch& gpu : program == nullptr ? std::vector<GpuArch>() : inspection.target.archs) {
        const Strings builds = builds_without(**program, gpu);
        if (builds.empty()) continue;
        findings.add({Cause::Kind::package_kernels, import.package->name},
                     {"no-gpu-code", Severity::warning,
                      fmt::format("some kernels of {} are built only for {}, so it fails on {} if it calls them",
                                  (*program)->shown(), join(builds, ", "), gpu.name()),
                      fmt::format("rebuild each of its objects and static libraries with code for {}", gpu.name())});
    }
}

}  // namespace

void native_gpu_code(const Inspection& inspection, Findings& findings) {
    for (const Import& import : inspection.imports) {
        // The build that the driver needs will have other code.
        if (import.is_spare || findings.explains({Cause::Kind::ptx, import.root})) continue;
        const auto misfit = kernel_misfit_of(import, inspection);
        if (!misfit) {
            check_linked_objects(import, inspection, findings);
            continue;
        }
        // No build helps on a driver that cannot run the GPU.
        const auto& driver = inspection.target.driver;
        if (driver && driver->major < drivers_for_gpu(misfit->gpu).oldest) continue;
        const Library& library = *misfit->library;
        const std::string message =
            misfit->ptx
                ? fmt::format("{} has only PTX for {}, and compiling it needs {}; the driver is {}", library.shown(),
                              misfit->gpu.name(), driver_needed_text(driver_for_ptx(*misfit->ptx)),
                              driver_given_to(import, inspection)->major)
                : fmt::format("{} has no code for {}: {} is built for {}", native_title(import), misfit->gpu.name(),
                              library.shown(), join(architectures_of(library.path, library.file->gpu_code()), ", "));
        findings.add({Cause::Kind::package_kernels, import.package->name},
                     {misfit->ptx ? "driver-too-old" : "no-gpu-code", Severity::error, message,
                      fix_for_kernels(*misfit, import, inspection)});
    }
}

}  // namespace gpuenv::doctor
