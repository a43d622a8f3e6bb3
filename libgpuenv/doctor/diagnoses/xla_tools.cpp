// JAX and TensorFlow compile at run time, with libdevice and ptxas, and look for them in only a few places.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "env/flags.hpp"
#include "env/search_paths.hpp"
#include "gpu/package_builds.hpp"
#include "profile/toolchain.hpp"

namespace gpuenv::doctor {
namespace {

std::vector<Path> places_searched(const Framework& framework, const Survey& survey) {
    std::vector<Path> roots{flag_value(text_of(survey.environment, "XLA_FLAGS"), xla_toolkit_flag).value_or(""),
                            text_of(survey.environment, "CUDA_DIR"), survey.installed.python.prefix};
    for (const char* folder : nvcc_wheel_folders) roots.push_back(framework.packages / folder);
    if (framework.name == "jax") roots.emplace_back(text_of(survey.environment, "CUDA_ROOT"));
    // XLA's last resort, which is no help if it is another major release.
    const auto usual = find_toolkit("/usr/local/cuda");
    const auto version = usual ? toolkit_version(*usual, survey.environment) : std::nullopt;
    if (version && framework.cuda && version->major == framework.cuda->major) roots.push_back(usual->root);
    std::erase(roots, Path());
    return roots;
}

}  // namespace

void xla_tools(const Survey& survey, Findings& findings) {
    for (const Framework& framework : survey.installed.frameworks) {
        if (!framework.uses_cuda || (framework.name != "jax" && framework.name != "tensorflow")) continue;
        const std::vector<Path> roots = places_searched(framework, survey);
        const auto is_anywhere = [&](const char* file) {
            return has_any(roots, [&](const Path& root) { return is_file(root / file); });
        };
        Strings absent;
        if (!is_anywhere("nvvm/libdevice/libdevice.10.bc")) absent.emplace_back("libdevice");
        if (!is_anywhere("bin/ptxas") && !find_program("ptxas", survey.environment)) absent.emplace_back("ptxas");
        if (absent.empty()) continue;

        findings.add(
            {Cause::Kind::xla_tools},
            {"xla-tools", Severity::warning,
             fmt::format("{} does not find {}, so compiling for the GPU fails", framework.title(),
                         join(absent, " or ")),
             survey.toolkit ? "export XLA_FLAGS=" + shell_word(xla_flags_for(survey.toolkit->root, survey.environment))
                            : fmt::format("export XLA_FLAGS={}=YOUR_TOOLKIT, or: {} install {}", xla_toolkit_flag,
                                          survey.installed.python.pip(), nvcc_wheel(framework.cuda))});
    }
}

}  // namespace gpuenv::doctor
