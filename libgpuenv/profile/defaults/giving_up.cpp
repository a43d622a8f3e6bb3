#include "profile/defaults/giving_up.hpp"

#include <array>

#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "env/variables.h"
#include "gpu/gpu_arch.hpp"
#include "profile/modules/modules.hpp"
#include "profile/python/python_env.hpp"
#include "profile/toolchain/host_compiler.hpp"

namespace gpuenv {
namespace {

constexpr std::array compiler_variables{"CC", "CXX"};
constexpr std::array host_compiler_variables{"CUDAHOSTCXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS",
                                             "PYCUDA_DEFAULT_NVCC_FLAGS", "CMAKE_CUDA_COMPILER_LAUNCHER"};
const std::array other_toolchain_variables{
    site_nccl_variable, inherited_nccl_variable, "NCCL_HOME", "NCCL_ROOT", "CUDNN_HOME",
    "CUDNN_ROOT",       "NVCC_APPEND_FLAGS"};

template <typename Names>
Environment undo_only(const Names& names, Changes changes, Environment environment) {
    std::erase_if(changes, [&](const auto& change) { return !contains(names, change.first); });
    return undo(changes, std::move(environment));
}

bool holds_toolchain_part(const Path& directory) {
    // These hold much else.
    if (is_system_program_directory(directory) || is_system_library_directory(directory) || holds_python(directory))
        return false;
    constexpr std::array files{"nvcc", "gcc", "cudnn.h", "nccl.h", "libcudart.so*", "libcudnn.so*", "libnccl.so*"};
    return has_any(files, [&](const char* pattern) { return has_any(matching_entries(directory, pattern), is_file); });
}

Strings entries_added(const Change& change) {
    return except(entries_of(change.after), entries_of(change.before));
}

Environment without_unfit_archs(const Changes& changes, const Toolkit& toolkit, const Environment& environment) {
    const auto change = changes.find("CUDAARCHS");
    const auto version = change == changes.end() ? std::nullopt : toolkit_version(toolkit, environment);
    const bool is_unfit = version && has_any(split(change->second.after.value_or(""), ';'), [&](const auto& digits) {
                              const auto arch = parse_gpu_arch(digits);
                              return arch && toolkits_needed(*arch, *version);
                          });
    return is_unfit ? undo_only(std::array{"CUDAARCHS", "TORCH_CUDA_ARCH_LIST"}, changes, environment) : environment;
}

}  // namespace

bool brings_toolchain(const std::string& module, const Environment& before, const Environment& after) {
    constexpr std::array stems{"cuda", "cudnn", "nccl", "nvhpc", "gcc"};
    if (starts_with_any(lowercase(module), stems)) return true;
    return has_any(changes_between(before, after), [](const auto& entry) {
        const auto& [name, change] = entry;
        return name == "CUDA_HOME" || name == "CC" ||
               (is_search_path(name) && !is_module_bookkeeping(name) &&
                has_any(entries_added(change), holds_toolchain_part));
    });
}

Environment with_toolchain_of(const std::optional<Toolkit>& toolkit, const Changes& changes, const Path& root,
                              Environment environment) {
    environment = undo_only(compiler_variables, changes, std::move(environment));
    environment = undo_only(host_compiler_variables, changes, std::move(environment));
    environment = undo_only(other_toolchain_variables, changes, std::move(environment));
    const bool has_own_directory = !root.empty() && !is_system_program_directory(root / "bin");
    for (const auto& [name, change] : changes) {
        if (!is_search_path(name) || name.starts_with("GPUENV_") || is_module_bookkeeping(name)) continue;
        Strings list = entries_of(environment, name);
        for (const std::string& entry : entries_added(change)) {
            const bool is_toolkits = has_own_directory && is_within(entry, root);
            // Only the last, since the script may have put the same directory in front.
            const auto last = std::find(list.rbegin(), list.rend(), entry);
            if (last == list.rend() || !(is_toolkits || holds_toolchain_part(entry))) continue;
            list.erase(std::next(last).base());
            assign(environment, name, list_of(list));
        }
    }
    if (!toolkit) return environment;
    if (!find_program("nvcc", environment))  // The script has only set CUDA_HOME.
        environment["PATH"] += ":" + toolkit->nvcc().parent_path().native();
    return without_unfit_archs(changes, *toolkit, environment);
}

Environment without_python(const Changes& changes, Environment environment) {
    return undo_only(std::array{"VIRTUAL_ENV"}, changes, std::move(environment));
}

Environment without_compiler(const Changes& changes, const std::optional<Path>& gcc,
                             const std::optional<Toolkit>& toolkit, Environment environment) {
    environment = undo_only(compiler_variables, changes, std::move(environment));
    if (!gcc || !changes.contains("NVCC_CCBIN")) return environment;
    // Environment Modules would not move it to the front, should the script load that compiler's module later.
    const Path own = Path(changes.at("NVCC_CCBIN").after.value_or("")).parent_path();
    if (changes.contains("PATH") && contains(entries_added(changes.at("PATH")), own) && own != gcc->parent_path() &&
        !is_program(own / "nvcc"))
        assign(environment, "PATH", list_of(except(entries_of(environment, "PATH"), {own})));
    const auto limit = toolkit ? newest_gcc(*toolkit) : std::nullopt;
    if (limit && gcc_past_limit(*gcc, *limit, environment)) return environment;
    return undo_only(host_compiler_variables, changes, std::move(environment));
}

}  // namespace gpuenv
