#include "doctor/summary.hpp"

#include <fmt/format.h>

#include "doctor/shadow_model.hpp"
#include "elf/fatbin.hpp"
#include "elf/library_version.hpp"
#include "profile/host_compiler.hpp"

namespace gpuenv::doctor {
namespace {

Json describe_library(const char* title, const Library& library, const Inspection& inspection) {
    std::string version = library_version(library.path, *library.file);
    const Distribution* owner = inspection.installed.packages.owner_of(library.shown());
    if (version.empty() && owner != nullptr && owner->name.starts_with("nvidia")) version = owner->version;
    return {{"name", title}, {"version", or_null(version)}, {"path", library.shown()}, {"why", library.why()}};
}

Json describe_framework(const Import& import, const Inspection& inspection) {
    const Framework& framework = *import.framework;
    Json libraries = Json::array();
    for (const auto& [title, name] :
         {std::pair{"NCCL", "libnccl.so"}, {"cuDNN", "libcudnn.so"}, {"cuBLAS", "libcublas.so"}}) {
        if (const LibraryRef library = import.library(name)) {
            libraries.push_back(describe_library(title, *library, inspection));
        } else if (libraries.empty() && name == std::string_view("libnccl.so") &&
                   is_linked_with_static_nccl(framework.kernels)) {
            libraries.push_back(
                {{"name", title}, {"version", nullptr}, {"path", framework.kernels}, {"why", "statically linked"}});
        }
    }
    return {{"name", framework.name},
            {"version", or_null(framework.version)},
            {"path", framework.packages / framework.name},
            {"cuda", or_null(framework.cuda_text())},
            {"architectures",
             architectures_of(framework.kernels, inspection.search.files().at(framework.kernels).gpu_code())},
            {"libraries", libraries}};
}

Json describe_program(const std::optional<Path>& path, const std::optional<Version>& version) {
    return path ? Json{{"path", *path}, {"version", version ? Json(version->release()) : Json()}} : Json();
}

}  // namespace

Json summarize(const Inspection& inspection) {
    const PythonInstall& python = inspection.installed.python;
    Json frameworks = Json::array();
    for (const Import& import : inspection.imports) {
        if (import.framework != nullptr) frameworks.push_back(describe_framework(import, inspection));
    }
    Strings directories;
    for (const PackageDirectory& directory : python.directories) directories.push_back(directory.path);
    Strings archs;
    for (const GpuArch& arch : inspection.target.archs) archs.push_back(arch.name());
    const auto gcc = nvcc_host_compiler(inspection.environment);
    const auto& driver = inspection.target.driver;
    const bool is_python = !python.is_native && !python.is_unknown;
    return {{"python", !is_python ? Json()
                                  : Json{{"path", python.program},
                                         {"version", or_null(python.release)},
                                         {"kind", kind_name(python.kind)}}},
            {"program", is_python ? Json() : Json(python.program)},
            {"package_directories", directories},
            {"profile", or_null(text_of(inspection.environment, "GPUENV_PROFILE"))},
            {"frameworks", frameworks},
            {"nvcc", describe_program(inspection.toolkit ? std::optional(inspection.toolkit->nvcc()) : std::nullopt,
                                      inspection.nvcc)},
            {"gcc", describe_program(gcc, gcc ? gcc_version(*gcc, inspection.environment) : std::nullopt)},
            {"driver", driver ? Json(driver->release()) : Json()},
            {"gpu", {{"architectures", archs}, {"name", or_null(inspection.target.gpu_name)}}}};
}

}  // namespace gpuenv::doctor
