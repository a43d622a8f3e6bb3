#pragma once

#include "elf/loader.hpp"
#include "env/environment.hpp"

extern "C" {
#include "shadow/nccl_settings.h"
}

namespace gpuenv {

/// An environment in the form that the C code takes. It points into `environment`.
inline nccl_environment nccl_view_of(const Environment& environment, const char* account_home = nullptr) {
    const auto variable = [](const char* name, const void* context) -> const char* {
        const auto& variables = *static_cast<const Environment*>(context);
        const auto found = variables.find(name);
        return found == variables.end() ? nullptr : found->second.c_str();
    };
    return {variable, &environment, account_home};
}

/// The search as it goes under gpuenv's preload library, if that is active in `environment`, which must outlive it.
/// `packages` is the site-packages directory of the code that is loading.
Loader::Finder finder_under_preload(const LibrarySearch& search, const Environment& environment, const Path& packages);

/// The NCCL that `user` came with: the one that its search paths lead to, or else the wheel's in `packages`.
std::optional<Path> own_nccl(const Library& user, const LibrarySearch& search, const Path& packages);

/// The NCCL that the profile names, or else the one that its modules or rules bring.
std::optional<Path> site_nccl(const Environment& environment);

/// The copy of a library in one of NVIDIA's wheels.
std::optional<Path> wheel_library(const Path& packages, const std::string& name);

bool is_linked_with_static_nccl(const Path& library);

}  // namespace gpuenv
