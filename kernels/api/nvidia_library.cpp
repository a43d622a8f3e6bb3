#include "api/nvidia_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "health/state_files.hpp"

namespace gpuenv::probe {

NvidiaLibrary::NvidiaLibrary(const std::string& name, const Strings& directories) {
    std::string wanted = name;
    for (const std::string& directory : directories) {
        const auto turn = health::take_turn_at(directory, std::chrono::hours(24));  // The gate keeps the time.
        // NVIDIA's stubs and some development packages have only the name without its version.
        for (const Path& file : {Path(directory) / name, Path(directory) / Path(name).stem()}) {
            if (!from_config_ && is_file(file)) {
                wanted = file;
                from_config_ = true;
            }
        }
    }
    handle_ = dlopen(wanted.c_str(), RTLD_NOW | RTLD_LOCAL);
    link_map* loaded = nullptr;
    if (handle_ == nullptr || dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) != 0) {
        const std::string error = dlerror();
        // glibc gives no code. Its message starts with the bare name only if it found no file of that name.
        if (!mentions(wanted, "/") && error.starts_with(wanted + ":")) throw LibraryNotFound(error);
        throw cannot_run(error, from_config_ ? Status::warned : Status::skipped);
    }
    file_ = loaded->l_name;
}

void* NvidiaLibrary::find(const char* symbol) const {
    return dlsym(handle_, symbol);
}

}  // namespace gpuenv::probe
