#pragma once

#include <functional>

#include "base/version.hpp"
#include "elf/elf_file.hpp"
#include "gpu/gpu_arch.hpp"

namespace gpuenv {

/// One build of a group of kernels.
struct GpuCode {
    GpuArch arch;
    std::optional<Version> ptx;  ///< Its PTX version, unless it is machine code.

    [[nodiscard]] bool runs_on(const GpuArch& gpu) const;
    /// "sm_80", or "compute_80" for PTX.
    [[nodiscard]] std::string name() const;
};

/// Calls `visit` with the builds of each group of kernels in a library, until it returns false. Only headers are read.
void each_fatbin(const Path& library, ElfFile::Extent section,
                 const std::function<bool(const std::vector<GpuCode>&)>& visit);

/// The name of every build in a library, oldest first.
Strings architectures_of(const Path& library, ElfFile::Extent section);

}  // namespace gpuenv
