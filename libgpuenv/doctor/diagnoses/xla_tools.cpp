// JAX and TensorFlow compile at run time, with libdevice and ptxas, and look for them in only a few places.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/python/installer.hpp"
#include "env/flags.hpp"
#include "env/search_paths.hpp"
#include "gpu/package_builds.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv::doctor {
namespace {

std::vector<Path> places_searched(const Framework& framework, const Inspection& inspection) {
    std::vector<Path> roots{flag_value(text_of(inspection.environment, "XLA_FLAGS"), xla_toolkit_flag).value_or(""),
                            text_of(inspection.environment, "CUDA_DIR"), inspection.installed.python.prefix};
    for (const char* directory : nvcc_wheel_directories) roots.push_back(framework.packages / directory);
    if (framework.name == "jax") roots.emplace_back(text_of(inspection.environment, "CUDA_ROOT"));
    if (const auto usual = usual_toolkit(framework.cuda, inspection.environment)) roots.push_back(usual->root);
    std::erase(roots, Path());
    return roots;
}

}  // namespace

void xla_tools(const Inspection& inspection, Findings& findings) {
    for (const Framework& framework : inspection.installed.frameworks) {
        if (!framework.uses_cuda || (framework.name != "jax" && framework.name != "tensorflow")) continue;
        const std::vector<Path> roots = places_searched(framework, inspection);
        const auto is_anywhere = [&](const char* file) {
            return has_any(roots, [&](const Path& root) { return is_file(root / file); });
        };
        Strings absent;
        if (!is_anywhere("nvvm/libdevice/libdevice.10.bc")) absent.emplace_back("libdevice");
        if (!is_anywhere("bin/ptxas") && !find_program("ptxas", inspection.environment)) absent.emplace_back("ptxas");
        if (absent.empty()) continue;

        findings.add(
            {Cause::Kind::xla_tools},
            {"xla-tools", Severity::warning,
             fmt::format("{} cannot find {}, so compiling for the GPU fails", framework.title(), join(absent, " or ")),
             inspection.toolkit
                 ? "export XLA_FLAGS=" + shell_word(xla_flags_for(inspection.toolkit->root, inspection.environment))
                 : fmt::format("export XLA_FLAGS={}, or: {}",
                               shell_word(xla_flags_for("YOUR_TOOLKIT", inspection.environment)),
                               Installer(inspection.installed).install({nvcc_wheel(framework.cuda)}))});
    }
}

}  // namespace gpuenv::doctor
