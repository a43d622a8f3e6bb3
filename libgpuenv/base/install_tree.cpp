#include "base/install_tree.hpp"

#include <dlfcn.h>
#include <link.h>

#include "base/error.hpp"

namespace gpuenv {
namespace {

Path own_file() {
    Dl_info info{};
    link_map* object = nullptr;
    if (dladdr1(reinterpret_cast<void*>(&own_file), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
        fail("cannot tell where gpuenv is installed");
    }
    const bool is_main_program = object->l_name[0] == '\0';
    return resolved(is_main_program ? "/proc/self/exe" : object->l_name);
}

std::optional<Path> find_prefix() {
    const std::string directory = own_file().parent_path();
    for (const std::string_view known : {"/" GPUENV_LIBEXEC, "/" GPUENV_PRIVATE_LIB, "/" GPUENV_LIB, "/" GPUENV_BIN}) {
        if (directory.ends_with(known)) return directory.substr(0, directory.size() - known.size()) + "/";
    }
    return std::nullopt;
}

/// Found once: a launch asks several times, and the tree may be on a shared file system.
const std::optional<Path>& prefix_if_any() {
    static const std::optional<Path> found = find_prefix();
    return found;
}

const Path& prefix() {
    if (const auto& found = prefix_if_any()) return *found;
    fail("{} was copied out of gpuenv's install tree; use a symbolic link to it instead", own_file().native());
}

}  // namespace

const InstallTree& install_tree() {
    static const InstallTree tree{.command = prefix() / GPUENV_BIN "/gpuenv",
                                  .library = prefix() / GPUENV_LIB "/libgpuenv.so.1",
                                  .plugin = prefix() / GPUENV_PRIVATE_LIB "/spank_gpuenv.so",
                                  .preload = prefix() / GPUENV_PRIVATE_LIB "/libgpuenv_shadow.so",
                                  .bash_hook = prefix() / GPUENV_LIBEXEC "/gpuenv-hook.bash",
                                  .container_preload_list = prefix() / GPUENV_LIBEXEC "/ld.so.preload",
                                  .container_script = prefix() / GPUENV_LIBEXEC "/apptainer-env.sh",
                                  .enroot_hook = prefix() / GPUENV_LIBEXEC "/enroot-hook.sh",
                                  .plugin_builder = prefix() / GPUENV_LIBEXEC "/build-plugin",
                                  .probe = prefix() / GPUENV_LIBEXEC "/gpuenv-probe",
                                  .prolog = prefix() / GPUENV_LIBEXEC "/prolog",
                                  .trial_script = prefix() / GPUENV_LIBEXEC "/trial.py"};
    return tree;
}

Path installed_runtime_link(std::string_view runtime) {
    return prefix() / GPUENV_LIBEXEC / runtime / runtime;
}

Path installed_slurm_link() {
    return prefix_if_any() ? prefix() / GPUENV_PRIVATE_LIB "/slurm" : Path();
}

}  // namespace gpuenv
