#pragma once

#include <optional>
#include <vector>

#include "rules/draft.hpp"
#include "rules/gpu_arch.hpp"
#include "stack/host_compiler.hpp"
#include "stack/toolkit.hpp"

namespace gpuenv {

/// The toolkit that loading `modules` brought, given the environment from just before.
std::optional<Toolkit> toolkit_from_modules(const Strings& modules, const Environment& before,
                                            const Environment& after);

inline constexpr const char* xla_toolkit_flag = "--xla_gpu_cuda_data_dir";
/// The environment's XLA_FLAGS, pointing at the toolkit in `root`.
std::string xla_flags_for(const Path& root, const Environment& environment);

/// Points every tool that looks for a toolkit at this one.
void use_toolkit(const Toolkit& toolkit, bool library_path, Draft& draft);

/// Gives torch's extensions and CMake an architecture list, where the job has none. They cannot ask a GPU on a node
/// that has none.
void set_default_archs(const std::vector<GpuArch>& archs, Draft& draft);

// These report to the draft's notices. A job that compiles nothing still runs, so none is an error.

/// The architectures that the toolkit can compile for.
std::vector<GpuArch> check_targets(const Toolkit& toolkit, std::vector<GpuArch> archs, Draft& draft);
void check_host_compiler(const Toolkit& toolkit, const std::optional<HostCompiler>& named, Draft& draft);

}  // namespace gpuenv
