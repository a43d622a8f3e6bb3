#include "doctor/fixes.hpp"

#include <fmt/format.h>

#include "env/list_variables.hpp"
#include "gpu/drivers.hpp"

namespace gpuenv::doctor {
namespace {

/// The newest major CUDA release that suits both the driver and the GPUs.
int best_cuda_major(const Target& target) {
    int major = target.driver ? newest_cuda_major(*target.driver) : 13;
    for (const GpuArch& arch : target.archs)
        major = std::min(major, arch.number < 50 ? 11 : (arch.number < 75 ? 12 : 13));
    return major;
}

/// By what each release on PyPI was built for.
std::string fitting_torch(const Target& target) {
    const int major = best_cuda_major(target);
    const bool before_volta = has_any(target.archs, [](auto& arch) { return arch.number < 70; });
    if (major <= 10) return "torch==1.12.1";
    if (major == 11) return "torch==2.0.1";
    if (before_volta) return "torch==2.6.0";
    return major == 12 ? "torch==2.10.0" : "--upgrade torch";
}

}  // namespace

std::string command_to_drop(const Library& library, const Environment& environment) {
    if (library.route == Route::preload) return "take " + shell_word(library.via) + " out of LD_PRELOAD";
    if (library.route != Route::library_path) return "";
    Strings entries = entries_of(environment, "LD_LIBRARY_PATH");
    std::erase(entries, library.via);
    return entries.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(entries, ":"));
}

std::string command_to_reinstall(const Path& file, const Survey& survey) {
    const PythonInstall& python = survey.installed.python;
    if (const Distribution* owner = survey.installed.packages.owner_of(file)) {
        return fmt::format("{} install --force-reinstall --no-deps {}", python.pip(), shell_word(owner->pinned()));
    }
    return fmt::format("reinstall the package that holds {}", shell_word(file.native()));
}

std::string command_to_build(const std::string& package, const Survey& survey) {
    return fmt::format("{0} install --force-reinstall --no-deps --no-build-isolation --no-binary {1} {1}",
                       survey.installed.python.pip(), shell_word(package));
}

std::string package_name(const Path& file, const Import& import, const Survey& survey) {
    const Distribution* owner = survey.installed.packages.owner_of(file);
    return owner == nullptr ? import.title.substr(0, import.title.find('.')) : owner->name;
}

std::string command_for_fitting_build(const Framework& framework, const Survey& survey) {
    const PythonInstall& python = survey.installed.python;
    const int major = best_cuda_major(survey.target);
    const Distribution* own = survey.installed.packages.find(framework.name);
    if (python.kind == PythonKind::conda &&
        (own == nullptr || read_if_possible(own->record.parent_path() / "INSTALLER").starts_with("conda"))) {
        const std::map<std::string, std::string> names{{"torch", "pytorch"}, {"jax", "jaxlib"}};
        return fmt::format("CONDA_OVERRIDE_CUDA={0}.9 conda install -p {1} '{2}=*=cuda{0}*'", std::min(major, 12),
                           shell_word(python.prefix.native()),
                           names.contains(framework.name) ? names.at(framework.name) : framework.name);
    }
    const std::map<std::string, std::string> builds{
        {"torch", fitting_torch(survey.target)},
        {"jax", major >= 12 ? fmt::format("--upgrade 'jax[cuda{}]'", major) : "'jax[cuda11_pip]==0.4.25'"},
        {"tensorflow", major >= 12 ? "--upgrade 'tensorflow[and-cuda]'" : "'tensorflow[and-cuda]==2.14.1'"},
        {"cupy", fmt::format("cupy-cuda{}x", major)}};
    return fmt::format("{} install {}{}", python.pip(), framework.uses_cuda ? "" : "--force-reinstall ",
                       builds.at(framework.name));
}

}  // namespace gpuenv::doctor
