#pragma once

#include "env/undo_record.hpp"
#include "profile/toolkit.hpp"

namespace gpuenv {

// A toolkit, its host compiler, its cuDNN and its NCCL are a *toolchain*. They work only with each other, so a default
// gives them up together. In these functions, `changes` is what the default did.

/// Among what a default has left out, this stands for its toolkit, wherever that came from.
inline constexpr const char* toolkit_key = "cuda";

/// Whether loading `module`, which made `after` out of `before`, brought a part of a toolchain.
bool brings_toolchain(const std::string& module, const Environment& before, const Environment& after);

/// Takes back the compiler, cuDNN, NCCL, and the libraries and headers of the toolkit in `root`. That toolkit's
/// programs stay on PATH, behind the job's own.
Environment without_toolchain(const Changes& changes, const Path& root, Environment environment);

/// Takes back the lists of architectures, if `toolkit` cannot compile for one of them.
Environment without_unfit_archs(const Changes& changes, const Toolkit& toolkit, Environment environment);

/// Takes back CC and CXX. nvcc keeps the default's host compiler, unless `toolkit` accepts the job's own `gcc`.
Environment without_compiler(const Changes& changes, const std::optional<Path>& gcc,
                             const std::optional<Toolkit>& toolkit, Environment environment);

}  // namespace gpuenv
