#include "stack/toolchain.hpp"

#include <fmt/format.h>

#include "rules/flags.hpp"
#include "stack/search_paths.hpp"

namespace gpuenv {

std::optional<Toolkit> toolkit_from_modules(const Strings& modules, const Environment& before,
                                            const Environment& after) {
    // A bundle such as NVHPC has a wrapper on PATH, and names the real toolkit here.
    const Value home = lookup(after, "CUDA_HOME");
    if (home && home != lookup(before, "CUDA_HOME")) {
        if (auto toolkit = find_toolkit(tidy(*home))) return toolkit;
    }
    const auto nvcc = find_program("nvcc", after);
    // If the user had loaded the same module already, nothing has changed, and only its name tells.
    const bool named = lowercase(join(modules, " ")).find("cuda") != std::string::npos;
    return nvcc && (named || nvcc != find_program("nvcc", before)) ? find_toolkit(*nvcc) : std::nullopt;
}

std::string xla_flags_for(const Path& root, const Environment& environment) {
    return with_flag(without_flag(text_of(environment, "XLA_FLAGS"), xla_toolkit_flag),
                     flag_with_value(xla_toolkit_flag, root));
}

void use_toolkit(const Toolkit& toolkit, bool library_path, Draft& draft) {
    draft.require(toolkit.nvcc());
    add_program_folder(toolkit.root / "bin", draft);
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}) draft.set(variable, toolkit.root);
    draft.set("CUDACXX", toolkit.nvcc());
    // Nothing needs these, but a stale one would win.
    for (const char* variable : {"CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDA_BIN_PATH"}) {
        if (draft.now().contains(variable)) draft.set(variable, toolkit.root);
    }
    if (draft.now().contains("NVCC")) draft.set("NVCC", toolkit.nvcc());

    if (is_folder(toolkit.root / "nvvm/libdevice")) draft.set("XLA_FLAGS", xla_flags_for(toolkit.root, draft.now()));
    // Build scripts assume NVIDIA's layout, $CUDA_HOME/include and lib64. With pip's, so does nvcc's own link step.
    if (toolkit.headers && toolkit.headers != toolkit.root / "include") add_header_folder(*toolkit.headers, draft);
    if (!toolkit.libraries) return;
    if (toolkit.libraries != toolkit.root / "lib64") add_library_folder(*toolkit.libraries, "LIBRARY_PATH", draft);
    if (library_path) add_library_folder(*toolkit.libraries, "LD_LIBRARY_PATH", draft);
}

void set_default_archs(const std::vector<GpuArch>& archs, Draft& draft) {
    for (const auto& [variable, spelling] :
         {std::pair{"TORCH_CUDA_ARCH_LIST", &GpuArch::dotted}, std::pair{"CUDAARCHS", &GpuArch::digits}}) {
        Strings list;
        for (const GpuArch& arch : archs) list.push_back((arch.*spelling)());
        if (!list.empty() && !draft.now().contains(variable)) draft.suggest(variable, join(list, ";"));
    }
}

std::vector<GpuArch> check_targets(const Toolkit& toolkit, std::vector<GpuArch> archs, Draft& draft) {
    if (archs.empty()) return archs;
    const auto version = toolkit_version(toolkit, draft.now());
    if (!version) {
        draft.notice(fmt::format("`{} --version` gave no version; tell the admin", toolkit.nvcc().native()));
        return archs;
    }
    std::erase_if(archs, [&](const GpuArch& arch) {
        const auto needed = toolkits_needed(arch, *version);
        if (needed) {
            draft.notice(fmt::format("CUDA {} cannot compile for this partition's {} GPUs; use a profile with {}",
                                     version->release(), arch.name(), *needed));
        }
        return needed.has_value();
    });
    return archs;
}

void check_host_compiler(const Toolkit& toolkit, const std::optional<HostCompiler>& named, Draft& draft) {
    const auto limit = newest_gcc(toolkit);
    if (!limit || (!named && compiler_named_for_nvcc(draft.now()))) return;
    const auto on_path = find_program("gcc", draft.now());
    const auto refusal = [&](const std::optional<Path>& gcc) -> Value {
        const auto version = gcc ? gcc_past_limit(*gcc, *limit, draft.now()) : std::nullopt;
        if (!version) return std::nullopt;
        return fmt::format("{} takes gcc {} or older, and refuses {} (gcc {})", toolkit.nvcc().native(), limit->text(),
                           gcc->native(), version->release());
    };
    if (const Value reason = refusal(named ? named->cxx : on_path)) {
        draft.notice(*reason + "; ask the admin for a host_compiler that it takes");
        return;
    }
    // No variable can tell a toolkit before 11.5 which compiler to use. The limit saves asking newer ones their age.
    if (!named || limit->major > 11 || toolkit_version(toolkit, draft.now()) >= Version{11, 5}) return;
    if (const Value reason = refusal(on_path)) draft.notice(*reason + "; give it -ccbin \"$CXX\"");
}

}  // namespace gpuenv
