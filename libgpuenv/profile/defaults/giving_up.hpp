#pragma once

#include "env/active_profile.hpp"
#include "profile/toolchain/toolkit.hpp"

namespace gpuenv {

// A toolkit, its host compiler, its cuDNN and its NCCL are a *toolchain*. They work only with each other, so a default
// gives them up together. In these functions, `changes` is what the default did.

/// Among what a default has left out, this stands for its toolkit, wherever that came from.
inline constexpr const char* toolkit_key = "cuda";

/// Whether loading `module`, which made `after` out of `before`, brought a part of a toolchain.
bool brings_toolchain(const std::string& module, const Environment& before, const Environment& after);

/// Takes back the compiler, cuDNN, NCCL and the toolkit in `root`, so that nothing is mixed with the job's `toolkit`,
/// if it has one. The lists of architectures go too, if that toolkit cannot compile for one of them.
Environment with_toolchain_of(const std::optional<Toolkit>& toolkit, const Changes& changes, const Path& root,
                              Environment environment);

/// Takes back VIRTUAL_ENV, by which uv and poetry would install into the default's environment.
Environment without_python(const Changes& changes, Environment environment);

/// Takes back CC and CXX. nvcc keeps the default's host compiler, unless `toolkit` accepts the job's own `gcc`.
Environment without_compiler(const Changes& changes, const std::optional<Path>& gcc,
                             const std::optional<Toolkit>& toolkit, Environment environment);

}  // namespace gpuenv
