#pragma once

#include "config/config.hpp"
#include "env/env_builder.hpp"

namespace gpuenv {

void add_to_preload(const Path& library, EnvBuilder& builder);

/// Adds the preload library if the profile has an NCCL, or has put CUDA libraries on LD_LIBRARY_PATH, from where they
/// would displace a wheel's own. `toolkit_libraries` counts as the profile's even if the job had it already.
/// `must_give_way` is for a default with modules: in any shell but bash, only that library sees `module` run.
void use_preload(const std::optional<Path>& toolkit_libraries, bool must_give_way, EnvBuilder& builder);

/// Adds the preload library in a job with GPUs, where it notes what the programs load.
void watch_programs(EnvBuilder& builder);

/// Tells the preload library which of CPATH's directories must give way to those that a build names itself.
void name_header_directories(EnvBuilder& builder);

/// Whether the preload library would act in a process with this environment.
bool is_preload_active(const Environment& environment);

/// `environment` as `program` must start with it, so that a profile that nobody named displaces none of the libraries
/// that the program was linked with. The preload library then puts LD_LIBRARY_PATH back.
Environment keeping_linked_libraries(const Path& program, Environment environment);

}  // namespace gpuenv
