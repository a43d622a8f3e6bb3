#include "doctor/summary.hpp"

#include <fmt/format.h>

#include "doctor/shadow_model.hpp"
#include "elf/fatbin.hpp"
#include "elf/library_version.hpp"
#include "profile/host_compiler.hpp"

namespace gpuenv::doctor {
namespace {

Json describe_library(const char* title, const Library& library, const Survey& survey) {
    std::string version = library_version(library.path, *library.file);
    const Distribution* owner = survey.installed.packages.owner_of(library.shown());
    if (version.empty() && owner != nullptr && owner->name.starts_with("nvidia")) version = owner->version;
    return {{"name", title}, {"version", or_null(version)}, {"path", library.shown()}, {"why", library.why()}};
}

Json describe_framework(const Import& import, const Survey& survey) {
    const Framework& framework = *import.framework;
    Json libraries = Json::array();
    for (const auto& [title, name] :
         {std::pair{"NCCL", "libnccl.so"}, {"cuDNN", "libcudnn.so"}, {"cuBLAS", "libcublas.so"}}) {
        if (const LibraryRef library = import.library(name)) {
            libraries.push_back(describe_library(title, *library, survey));
        } else if (libraries.empty() && name == std::string_view("libnccl.so") &&
                   is_linked_with_static_nccl(framework.kernels)) {
            libraries.push_back(
                {{"name", title}, {"version", nullptr}, {"path", framework.kernels}, {"why", "statically linked"}});
        }
    }
    return {
        {"name", framework.name},
        {"version", or_null(framework.version)},
        {"path", framework.packages / framework.name},
        {"cuda", or_null(framework.cuda_text())},
        {"architectures", architectures_of(framework.kernels, survey.search.files().at(framework.kernels).gpu_code())},
        {"libraries", libraries}};
}

Json describe_program(const std::optional<Path>& path, const std::optional<Version>& version) {
    return path ? Json{{"path", *path}, {"version", version ? Json(version->release()) : Json()}} : Json();
}

}  // namespace

Json summarize(const Survey& survey) {
    const PythonInstall& python = survey.installed.python;
    Json frameworks = Json::array();
    for (const Import& import : survey.imports) {
        if (import.framework != nullptr) frameworks.push_back(describe_framework(import, survey));
    }
    Strings archs;
    for (const GpuArch& arch : survey.target.archs) archs.push_back(arch.name());
    const auto gcc = nvcc_host_compiler(survey.environment);
    const auto& driver = survey.target.driver;
    return {
        {"python", {{"path", python.program}, {"version", or_null(python.release)}, {"kind", kind_name(python.kind)}}},
        {"profile", or_null(text_of(survey.environment, "GPUENV_PROFILE"))},
        {"frameworks", frameworks},
        {"nvcc", describe_program(survey.toolkit ? std::optional(survey.toolkit->nvcc()) : std::nullopt, survey.nvcc)},
        {"gcc", describe_program(gcc, gcc ? gcc_version(*gcc, survey.environment) : std::nullopt)},
        {"driver", driver ? Json(driver->release()) : Json()},
        {"gpu", {{"architectures", archs}, {"name", or_null(survey.target.gpu_name)}}}};
}

}  // namespace gpuenv::doctor
