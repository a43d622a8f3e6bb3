#pragma once

#include "elf/elf_file.hpp"

namespace gpuenv {

/// "2.21.5+cuda12.4", from NCCL's own banner. Empty if there is none.
std::string nccl_version(const ElfFile& file);

/// The major CUDA release that a cuDNN is built for, by the cuBLAS that its parts ask for. Empty if none does.
std::string cuda_of_cudnn(const Path& library);

/// The names such as "libcublas.so.12" that a file holds as text and does not link, by their stem. It may try several.
std::map<std::string, Strings> cuda_libraries_named_in(const ElfFile& file);

/// "2.21.5" from the name of the file that a library's links lead to. Empty if that has no more than the SONAME's.
std::string version_in_name(const Path& library);

/// By its banner if it is an NCCL, or else by its name.
std::string library_version(const Path& library, const ElfFile& file);

}  // namespace gpuenv
