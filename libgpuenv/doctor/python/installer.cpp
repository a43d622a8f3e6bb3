#include "doctor/python/installer.hpp"

#include <fmt/format.h>

namespace gpuenv::doctor {
namespace {

std::string shell_words(Strings texts) {
    for (std::string& text : texts) text = shell_word(text);
    return join(texts, " ");
}

}  // namespace

std::string Installer::pip(const std::string& verb) const {
    const std::string program = shell_word(python_.program.native());
    if (python_.kind == PythonKind::uv) return fmt::format("uv pip {} --python {}", verb, program);
    return fmt::format("{} -m pip {}{}", program, verb, verb == "uninstall" ? " -y" : "");
}

std::string Installer::in_project(const std::string& verb) const {
    const std::string project = shell_word(python_.project.native());
    if (!is_pixi()) return fmt::format("uv {} --project {}", verb, project);
    const std::string name = python_.prefix.filename();
    return fmt::format("pixi {} --manifest-path {}{}", verb, project,
                       verb == "reinstall" && name != "default" ? " -e " + shell_word(name) : "");
}

std::string Installer::install(const Strings& requirements, const Strings& removed) const {
    if (is_pixi()) return fmt::format("{} --pypi {}", in_project("add"), shell_words(requirements));
    // `uv add` would leave the old wheels in place, and `uv sync` removes them.
    if (is_uv_project())
        return fmt::format("{} --no-sync {} && {}{}", in_project("add"), shell_words(requirements), in_project("sync"),
                           removed.empty() ? "" : " --reinstall");
    return fmt::format("{}{} {}", removed.empty() ? "" : remove(removed) + " && ", pip("install"),
                       shell_words(requirements));
}

std::string Installer::remove(const Strings& names) const {
    return fmt::format("{} {}", is_pixi() ? in_project("remove") + " --pypi" : pip("uninstall"), shell_words(names));
}

std::string Installer::reinstall(const Distribution& wheel, bool dependencies) const {
    if (is_pixi()) return fmt::format("{} {}", in_project("reinstall"), shell_word(wheel.name));
    if (is_uv_project()) return fmt::format("{} --reinstall-package {}", in_project("sync"), shell_word(wheel.name));
    if (!wheel.source.empty()) return build(wheel);
    return fmt::format("{} --force-reinstall {}{}", pip("install"), dependencies ? "" : "--no-deps ",
                       shell_word(wheel.pinned()));
}

std::string Installer::build(const Distribution& wheel) const {
    const std::string name = shell_word(wheel.name);
    if (is_pixi()) return reinstall(wheel);
    if (is_uv_project())
        return fmt::format(
            "{0} --no-cache --reinstall-package {1} --no-build-isolation-package {1} --no-binary-package {1}",
            in_project("sync"), name);
    // A wheel in the cache is the one that does not fit.
    const std::string start = pip("install") + " --force-reinstall --no-deps --no-cache-dir --no-build-isolation";
    if (wheel.source.empty()) return fmt::format("{0} --no-binary {1} {1}", start, name);
    return fmt::format("{} {}{}", start, wheel.is_editable ? "-e " : "", shell_word(wheel.source.native()));
}

std::string Installer::install_with_conda(const std::string& specification, const std::string& cuda_override) const {
    const std::string command =
        is_pixi() ? in_project("add") : "conda install -p " + shell_word(python_.prefix.native());
    return fmt::format("{}{} {}", cuda_override.empty() ? "" : fmt::format("CONDA_OVERRIDE_CUDA={} ", cuda_override),
                       command, shell_word(specification));
}

std::string Installer::reinstall(const CondaPackage& package) const {
    if (is_pixi()) return fmt::format("{} {}", in_project("reinstall"), shell_word(package.name));
    return fmt::format("conda install -p {} --force-reinstall {}", shell_word(python_.prefix.native()),
                       shell_word(package.name + "=" + package.version));
}

}  // namespace gpuenv::doctor
