#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/env_builder.hpp"

namespace gpuenv {

/// The site's own copy of cuDNN or NCCL.
struct SiteLibrary {
    std::string name;  ///< "cudnn" or "nccl".
    Path file;
};

/// Where the libraries may be, if `path` is an install prefix or a library directory.
std::vector<Path> library_directories_under(const Path& path);

/// `path` is an install prefix, a library directory or the file.
std::optional<SiteLibrary> find_site_library(const std::string& name, const Path& path);

/// "2.21.5". Empty if the file does not tell.
std::string nccl_release_in(const Path& library);

/// Puts it first for the loader, the linker and the compiler. An NCCL on the job's own LD_LIBRARY_PATH stays ahead.
void use_site_library(const SiteLibrary& library, EnvBuilder& builder);

}  // namespace gpuenv
